package reference_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cli/command"
)

func TestCommands(t *testing.T) {
	var p page
	p.linef("# Commands\n\n`muster help COMMAND` prints the same. [The command line](../cli.md) has what all commands share.")
	p.linef("\n[muster's commands](#musters-commands) are also those under the name `nomad`. [Consul's commands](#consuls-commands) are those")
	p.linef("under the name `consul`, and below `muster consul`. Most need no `consul` there, as in `muster kv get`.")

	muster, consul := cli.Program("muster"), cli.Program("consul")
	own := slices.IndexFunc(muster.Commands, func(c command.Command) bool { return c.Name == "consul" }) // which heads those that are lent
	p.program("muster's commands", muster, muster.Commands[:own])
	p.program("Consul's commands", consul, consul.Commands)
	p.mustBe(t, "commands.md")
}

func (p *page) program(title string, program *command.Program, commands []command.Command) {
	slices.SortFunc(commands, func(a, b command.Command) int { return strings.Compare(a.Name, b.Name) })
	p.linef("\n## %s\n\n| Command | What it does |\n| --- | --- |", title)
	general := program.Manual(&commands[slices.IndexFunc(commands, func(c command.Command) bool { return c.Name == "monitor" })]).General
	for _, cmd := range commands {
		if cmd.Define != nil {
			p.linef("| [`%s`](#%s-%s) | %s |", cmd.Name, program.Name, strings.ReplaceAll(cmd.Name, " ", "-"), plain(cmd.Summary))
		}
	}
	p.linef("\nEach that talks to an agent also takes these:")
	p.options(general)
	p.linef("\nThese do not apply, and say so:\n\n| Command | Why |\n| --- | --- |")
	for _, cmd := range commands {
		if cmd.Absent != "" {
			p.linef("| `%s` | %s |", cmd.Name, plain(cmd.Absent))
		}
	}
	for _, cmd := range commands {
		if cmd.Define != nil {
			p.command(program, &cmd, general)
		}
	}
}

func (p *page) command(program *command.Program, cmd *command.Command, general []command.Option) {
	manual := program.Manual(cmd)
	p.linef("\n### %s %s\n\n`%s`\n\n%s", program.Name, cmd.Name, manual.Usage, plain(manual.About))
	if cmd.Alias != "" {
		p.linef("\n`%s %s` is short for it.", program.Name, cmd.Alias)
	}
	p.linef("\n```sh")
	for _, example := range manual.Examples {
		p.linef("# %s\n%s", example.Purpose, example.Line)
	}
	p.linef("```")
	p.options(slices.DeleteFunc(append(manual.Own, manual.General...), func(o command.Option) bool { return slices.Contains(general, o) }))
}

func (p *page) options(options []command.Option) {
	if len(options) > 0 {
		p.linef("\n| Option | Meaning |\n| --- | --- |")
	}
	for _, option := range options {
		p.linef("| `%s` | %s |", option.Form(), plain(option.Usage))
	}
}
