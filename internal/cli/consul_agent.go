package cli

import (
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/config"
)

func consulAgentCommands() []command.Command {
	return []command.Command{
		{
			Name: "agent", Summary: "Run a server or a client that does discovery alone",
			Help:   "SIGINT or SIGTERM stops it, and a client leaves first. SIGHUP reloads its configuration.",
			Define: func(c *command.Call) func() error { return runAgent(c, config.ConsulFlags(c.Flags.FlagSet)) },
		},
		{Name: "validate", Args: "PATH...", Summary: "Check an agent's configuration files and folders", Help: validateHelp, Define: consulValidate},
	}
}

func consulValidate(c *command.Call) func() error {
	c.Flags.String("config-format", "", "") // a file's content decides
	return validateConfig(c, config.ConsulDialect)
}
