package cli

import (
	"fmt"
	"strings"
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
