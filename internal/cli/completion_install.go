package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cli/command"
)

// editShells adds a line to each shell's start-up file, or removes it.
func editShells(wanted bool, done string) func(*command.Call) func() error {
	return func(c *command.Call) func() error {
		return func() error {
			home, err := os.UserHomeDir()
			if err != nil {
				return err
			}
			zsh, config := cmp.Or(os.Getenv("ZDOTDIR"), home), cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
			found := false
			for _, shell := range []struct{ file, line string }{
				{filepath.Join(home, ".bashrc"), strings.TrimSpace(bashScript)},
				{filepath.Join(zsh, ".zshrc"), "(( $+commands[muster] )) && source <(muster completion zsh)"},
				{filepath.Join(config, "fish", "config.fish"), "type -q muster; and muster completion fish | source"},
			} {
				changed, err := setLine(shell.file, strings.ReplaceAll(shell.line, "muster", c.Program), wanted)
				if errors.Is(err, fs.ErrNotExist) {
					continue
				} else if err != nil {
					return err
				}
				if found = true; changed {
					c.Out.Linef(done, shell.file)
				}
			}
			if wanted && !found {
				return fmt.Errorf("you have no .bashrc, .zshrc or config.fish; \"%s completion -help\" lists the scripts", c.Program)
			}
			return nil
		}
	}
}

// setLine has a file end in a line if it does not hold it yet, or not hold it.
func setLine(path, line string, wanted bool) (changed bool, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	lines := slices.Collect(strings.Lines(string(text)))
	same := func(each string) bool { return strings.TrimSpace(each) == line }
	switch {
	case slices.ContainsFunc(lines, same) == wanted:
		return false, nil
	case !wanted:
		lines = slices.DeleteFunc(lines, same)
	case len(text) > 0 && text[len(text)-1] != '\n':
		lines = append(lines, "\n"+line+"\n")
	default:
		lines = append(lines, line+"\n")
	}
	return true, rewriteFile(path, []byte(strings.Join(lines, "")))
}
