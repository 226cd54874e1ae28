package command

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/mitchellh/go-wordwrap"

	"github.com/muster/muster/internal/cli/output"
)

const helpWidth = 80

// explainGroup answers a command line that stops short of a command.
func (p *Program) explainGroup(c *Call, args []string) error {
	switch {
	case len(args) == 0:
		p.help(c.Err, c)
		return Exit(1)
	case slices.Contains([]string{"-h", "-help", "--help"}, args[0]):
		p.help(c.Out, c)
		return nil
	}
	c.Err.Linef("%q is not a command of %q%s", args[0], c.words(), suggest(args[0], output.Keys(p.children(c.Command))))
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
		add(cmd.Name, cmd.Summary)
		add(cmd.Alias, fmt.Sprintf("Short for %q", cmd.Name))
	}
	return found
}

func (p *Program) help(out *output.Printer, c *Call) {
	cmd := c.Command
	usage := strings.TrimSpace("[options] " + cmd.Args)
	if cmd.Define == nil {
		usage = "COMMAND [options] [arguments]"
	}
	out.Linef("Usage: %s %s\n\n%s", c.words(), usage, indent(strings.TrimSpace(cmd.Summary+". "+cmd.Help), 2))

	if children := p.children(cmd); len(children) > 0 {
		out.Heading("Commands:")
		for _, name := range output.Keys(children) {
			out.Linef("  %-18s %s", name, children[name])
		}
	}
	var own, general []string
	c.Flags.VisitAll(func(f *flag.Flag) {
		switch {
		case f.Usage == "":
		case slices.Contains(c.Flags.general, "-"+f.Name):
			general = append(general, describe(f))
		default:
			own = append(own, describe(f))
		}
	})
	section := func(title string, entries []string) {
		if len(entries) > 0 {
			out.Heading("%s:", title)
			out.Linef("%s", strings.Join(entries, "\n"))
		}
	}
	section("Options", own)
	section("General options", general)
}

// describe never shows a default, which may have come from a secret in the environment.
func describe(f *flag.Flag) string {
	value, usage := flag.UnquoteUsage(f)
	if value != "" {
		value = "=<" + value + ">"
	}
	return "  -" + f.Name + value + "\n" + indent(usage, 6)
}

func indent(text string, depth uint) string {
	margin := strings.Repeat(" ", int(depth))
	return margin + strings.ReplaceAll(wordwrap.WrapString(text, helpWidth-depth), "\n", "\n"+margin)
}

// suggest returns a clause that names the choice nearest to a typo, if any is near.
func suggest(typo string, choices []string) string {
	clause, nearest := "", 3
	for _, choice := range choices {
		distance := levenshtein.Distance(typo, choice, nil)
		swapped := distance == nearest && clause != "" && len(choice) == len(typo) // two letters swapped count as two edits
		if distance < len(choice) && (distance < nearest || swapped) {
			clause, nearest = fmt.Sprintf("; did you mean %q?", choice), distance
		}
	}
	return clause
}
