package cli

import (
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/version"
)

func versionCommands() []command.Command {
	return []command.Command{{Name: "version", Summary: "Print the version", Define: printVersion}}
}

func printVersion(c *command.Call) func() error {
	return func() error {
		if c.Program == "nomad" {
			// Tools read the first line to learn which features they may use.
			c.Out.Linef("Nomad v%s\nThis is muster v%s, which follows that release.", version.Nomad, version.Muster())
		} else {
			c.Out.Linef("muster v%s\nFollows Nomad v%s", version.Muster(), version.Nomad)
		}
		return nil
	}
}
