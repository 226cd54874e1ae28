package cli

import "github.com/muster/muster/internal/cli/command"

func operatorCommands() []command.Command {
	return []command.Command{
		{Name: "operator", Summary: "Look after the cluster"},
	}
}
