package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ask returns the word that answers a question, in lower case. The end of input is an empty answer.
func (c *remoteCall) ask(question string) (answer string) {
	c.Err.Linef("%s", question)
	_, _ = fmt.Fscanln(c.In, &answer)
	return strings.ToLower(answer)
}

func isYes(answer string) bool { return answer == "y" || answer == "yes" }

// confirm asks a question. Anything but a yes is a no.
func (c *remoteCall) confirm(question string) bool { return isYes(c.ask(question + " [y/N]")) }

// attended reports whether a person is there to answer.
func (c *remoteCall) attended() bool { return isTerminal(c.In) }

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
