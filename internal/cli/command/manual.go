package command

import (
	"flag"
	"slices"
	"strings"
)

// A Manual is all that help and the reference say of a command.
type Manual struct {
	Usage, About string
	Examples     []Example
	Own, General []Option
}

// An Example is a command line, and what it is for.
type Example struct{ Purpose, Line string }

// An Option describes a flag. It has no default, which may have come from a secret in the environment.
type Option struct {
	Name  string
	Value string // what kind it takes, if any
	Usage string
}

// Form is the option as one types it.
func (o Option) Form() string {
	if o.Value == "" {
		return "-" + o.Name
	}
	return "-" + o.Name + "=<" + o.Value + ">"
}

// Manual describes a command or a group.
func (p *Program) Manual(cmd *Command) Manual {
	c := p.newCall(cmd)
	manual := Manual{Usage: c.words() + " COMMAND [options] [arguments]", About: strings.TrimSpace(cmd.Summary + ". " + cmd.Help)}
	if cmd.Define == nil {
		return manual
	}
	manual.Usage = strings.TrimSpace(c.words() + " [options] " + cmd.Args)
	for _, example := range p.Examples(cmd.Name) {
		manual.Examples = append(manual.Examples, Example{example.Purpose, c.words() + example.Line})
	}
	_, _ = c.prepare(nil) // only to have the flags declared
	for _, option := range c.Flags.options() {
		if slices.Contains(c.Flags.general, "-"+option.Name) {
			manual.General = append(manual.General, option)
		} else {
			manual.Own = append(manual.Own, option)
		}
	}
	return manual
}

// options lists the flags that are not hidden.
func (f *Flags) options() (options []Option) {
	f.VisitAll(func(each *flag.Flag) {
		if each.Usage != "" {
			value, usage := flag.UnquoteUsage(each)
			options = append(options, Option{each.Name, value, usage})
		}
	})
	return options
}

// ExamplesIn finds a command's examples in a text where each is a "# comment" and
// then a line that starts with the command's name. It leaves that name out.
func ExamplesIn(text, command string) (found []Example) {
	var purpose string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if comment, ok := strings.CutPrefix(line, "# "); ok {
			purpose = comment
		} else if strings.HasPrefix(line+" ", command+" ") {
			found = append(found, Example{purpose, line[len(command):]})
		}
	}
	return found
}
