package cli

import (
	"fmt"

	"github.com/muster/muster/internal/agent"
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/config"
)

const validateHelp = "The paths are merged as an agent would, so together they have to be a whole configuration. " +
	"It exits with 0 if that is valid, whatever it warns of, and otherwise with 1. It does not read certificates."

func configCommands() []command.Command {
	return []command.Command{{
		Name: "config validate", Args: "PATH...", Summary: "Check an agent's configuration files and folders", Help: validateHelp,
		Define: func(c *command.Call) func() error { return validateConfig(c, config.NomadDialect) },
	}}
}

func validateConfig(c *command.Call, dialect config.Dialect) func() error {
	quiet := c.Flags.Bool("quiet", false, "Print nothing if it is valid.")
	return func() error {
		cfg, warnings, err := config.LoadFiles(dialect, c.Args...)
		if err == nil {
			err = agent.Validate(cfg)
		}
		if !*quiet {
			c.Warn(warnings...)
		}
		if err != nil {
			return fmt.Errorf("the configuration is not valid:\n%w", err)
		}
		if !*quiet {
			c.Out.Linef("Configuration is valid!")
		}
		return nil
	}
}
