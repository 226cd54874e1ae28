package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/muster/muster/internal/cli/output"
)

const helpWidth = 80

// explainGroup answers a command line that stops short of a command.
func (p *Program) explainGroup(c *Call, args []string) error {
	switch {
	case len(args) == 0:
		p.help(c.Err, c.Command)
		return Exit(1)
	case slices.Contains([]string{"-h", "-help", "--help"}, args[0]):
		p.help(c.Out, c.Command)
		return nil
	}
	c.Err.Linef("%q is not a command of %q%s", args[0], c.words(), p.suggestCommand(c.Command, args[0]))
	c.Err.Linef("Run \"%s -help\" for the list", c.words())
	return Exit(unknownCommand)
}

// children returns the summaries of the commands just below parent, by their last word.
func (p *Program) children(parent *Command) map[string]string {
	found := map[string]string{}
	add := func(name, summary string) {
		if cut := strings.LastIndex(name, " "); name != "" && name[:max(cut, 0)] == parent.Name {
			found[name[cut+1:]] = summary
		}
	}
	for _, cmd := range p.Commands {
		if cmd.Absent == "" {
			add(cmd.Name, cmd.Summary)
			add(cmd.Alias, fmt.Sprintf("Short for %q", cmd.Name))
		}
	}
	return found
}

func (p *Program) help(out *output.Printer, cmd *Command) {
	manual := p.Manual(cmd)
	out.Linef("Usage: %s\n\n%s", manual.Usage, indent(manual.About, 2))
	if children := p.children(cmd); len(children) > 0 {
		out.Heading("Commands:")
		for _, name := range output.Keys(children) {
			out.Linef("  %-18s %s", name, children[name])
		}
	}
	if len(manual.Examples) > 0 {
		out.Heading("Examples:")
		for _, example := range manual.Examples {
			out.Linef("  # %s\n  %s", example.Purpose, example.Line)
		}
	}
	section := func(title string, options []Option) {
		if len(options) > 0 {
			out.Heading("%s:", title)
		}
		for _, option := range options {
			out.Linef("  %s\n%s", option.Form(), indent(option.Usage, 6))
		}
	}
	section("Options", manual.Own)
	section("General options", manual.General)
}

func indent(text string, depth uint) string {
	margin := strings.Repeat(" ", int(depth))
	return margin + strings.ReplaceAll(wordwrap.WrapString(text, helpWidth-depth), "\n", "\n"+margin)
}
