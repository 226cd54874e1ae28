package cli

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/cli/command"
)

func completionCommands() []command.Command {
	return []command.Command{
		{Name: "completion", Summary: "Have a shell complete commands, flags and IDs"},
		{Name: "completion bash", Define: printScript(bashScript), Summary: "Print the completion script for bash"},
		{Name: "completion fish", Define: printScript(fishScript), Summary: "Print the completion script for fish"},
		{Name: "completion zsh", Define: printScript(zshScript), Summary: "Print the completion script for zsh"},
		{
			Name: "completion install", Define: editShells(true, "Added completion to %s, for shells that start from now on"),
			Summary: "Turn completion on in your shells",
			Help:    "It adds a line to whichever of .bashrc, .zshrc and config.fish you have. -autocomplete-install does the same.",
		},
		{Name: "completion uninstall", Define: editShells(false, "Removed completion from %s"), Summary: "Turn completion off again"},
	}
}

// A shell asks as bash's "complete -C" does, which is how Nomad and Consul are asked: it
// runs the program with the line in COMP_LINE. The packages hold these scripts too.
var (
	//go:embed completion/muster.bash
	bashScript string
	//go:embed completion/muster.fish
	fishScript string
	//go:embed completion/muster.zsh
	zshScript string
)

// completionPatience is as long as a key press may seem to do nothing.
const completionPatience = time.Second

// lineToComplete returns the line up to the cursor, if a shell is asking. Bash passes three words besides, and the others none.
func lineToComplete(argv []string) (line string, asked bool) {
	line = strings.TrimLeft(os.Getenv("COMP_LINE"), " \t")
	// Another program's completion may be running this one, with the variable still set.
	if line == "" || len(argv) != 1 && (len(argv) != 4 || !strings.HasPrefix(line, argv[1]+" ")) {
		return "", false
	}
	whole := []rune(os.Getenv("COMP_LINE"))
	if point, err := strconv.Atoi(os.Getenv("COMP_POINT")); err == nil && point >= 0 && point < len(whole) {
		line = strings.TrimLeft(string(whole[:point]), " \t")
	}
	return line, true
}

// complete prints the choices for the last word of a line.
func complete(argv []string, line string) {
	name, rest, _ := strings.Cut(line, " ")
	if name = filepath.Base(name); name != "consul" && name != "nomad" { // an alias, or the program's own name
		name = filepath.Base(argv[0])
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionPatience)
	defer cancel()
	last, choices := Program(name).Complete(ctx, rest)
	// Bash takes = and : to end a word, and replaces only what follows.
	kept := 0
	if len(argv) == 4 && !strings.ContainsAny(argv[2], "=:") {
		kept = strings.LastIndexAny(last, "=:") + 1
	}
	for _, choice := range choices {
		switch {
		case os.Getenv("MUSTER_DESCRIBE") == "":
			fmt.Println(escapeWord(choice.Word[kept:]))
		case choice.About == "":
			fmt.Println(choice.Word)
		default:
			fmt.Println(choice.Word + "\t" + choice.About)
		}
	}
}

// escapeWord keeps a name that someone else chose from being code in this user's shell.
func escapeWord(word string) string {
	var escaped strings.Builder
	if rest, ok := strings.CutPrefix(word, "~/"); ok {
		escaped.WriteString("~/")
		word = rest
	}
	for _, r := range word {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./=:,@%+", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

func printScript(script string) func(*command.Call) func() error {
	return func(c *command.Call) func() error {
		return func() error {
			_, err := fmt.Fprint(c.Out, strings.ReplaceAll(script, "muster", c.Program))
			return err
		}
	}
}
