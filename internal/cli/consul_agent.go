package cli

import (
	"errors"
	"fmt"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/registration"
)

func consulAgentCommands() []command.Command {
	return []command.Command{
		{
			Name: "agent", Summary: "Run a server or a client that does discovery alone",
			Help:   "SIGINT or SIGTERM stops it, and a client leaves first. SIGHUP reloads its configuration.",
			Define: func(c *command.Call) func() error { return runAgent(c, config.ConsulFlags(c.Flags.FlagSet)) },
		},
		{Name: "validate", Args: "PATH...", Summary: "Check an agent's configuration files and folders", Define: consulValidate},
	}
}

func consulValidate(c *command.Call) func() error {
	quiet := c.Flags.Bool("quiet", false, "Print nothing if it is valid.")
	c.Flags.String("config-format", "", "") // a file's content decides
	return func() error {
		cfg, warnings, err := config.LoadConsul(c.Args)
		if err == nil {
			_, errServices := registration.FromBlocks[registration.Service](cfg.Discovery.Services)
			_, errChecks := registration.FromBlocks[registration.Check](cfg.Discovery.Checks)
			err = errors.Join(errServices, errChecks)
		}
		if err != nil {
			return fmt.Errorf("the configuration is not valid:\n%w", err)
		}
		if !*quiet {
			c.Warn(warnings...)
			c.Out.Linef("Configuration is valid!")
		}
		return nil
	}
}
