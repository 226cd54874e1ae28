package cli

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/consulcli"
	"github.com/muster/muster/internal/cli/tlscli"
)

// consulCommands is the program under the name consul.
func consulCommands() []command.Command {
	return slices.Concat(consulAgentCommands(), completionCommands(), tlscli.Commands(tlscli.Consul), consulcli.Commands())
}

// withConsul adds Consul's commands below "consul", and at the top too where their first word is free.
func withConsul(commands []command.Command) []command.Command {
	first := func(name string) string { word, _, _ := strings.Cut(name, " "); return word }
	taken := map[string]bool{"snapshot": true, "debug": true} // they would seem to cover everything
	for _, c := range commands {
		taken[first(c.Name)], taken[first(c.Alias)] = true, true
	}
	commands = append(commands, command.Command{Name: "consul", Summary: "Run any command as under the name consul"})
	for _, c := range consulCommands() {
		if !taken[first(c.Name)] {
			commands = append(commands, c)
		}
		if c.Name = "consul " + c.Name; c.Alias != "" {
			c.Alias = "consul " + c.Alias
		}
		commands = append(commands, c)
	}
	return commands
}
