package cli

import (
	"fmt"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/version"
)

func consulAgentCommands() []command.Command {
	return []command.Command{
		{
			Name: "agent", Summary: "Run a server or a client that does discovery alone",
			Help:   "SIGINT or SIGTERM stops it, and a client leaves first. SIGHUP reloads its configuration.",
			Define: func(c *command.Call) func() error { return runAgent(c, config.ConsulFlags(c.Flags.FlagSet)) },
		},
		{Name: "version", Summary: "Print the version", Define: consulVersion},
		{Name: "validate", Args: "PATH...", Summary: "Check an agent's configuration files and folders", Define: consulValidate},
		{Name: "keygen", Summary: "Print a new gossip key", Define: keyGenerate},
		{Name: "info", Summary: "Show the agent's statistics", Define: consulRemote(consulInfo)},
		{Name: "reload", Summary: "Have the agent read its configuration again", Define: consulRemote(consulReload)},
	}
}

func consulVersion(c *command.Call) func() error {
	format := c.Flags.String("format", "pretty", "The `format`: pretty or json.")
	return func() error {
		switch *format {
		case "pretty": // tools read the first line to learn which features they may use
			c.Out.Linef("Consul v%s\nThis is muster v%s, which follows that release.", version.Consul, version.Muster)
		case "json":
			c.Out.Linef("{\n  \"Version\": %q,\n  \"Revision\": \"\",\n  \"Prerelease\": \"\",\n  \"Muster\": %q\n}", version.Consul, version.Muster)
		default:
			return fmt.Errorf("-format must be pretty or json, not %q", *format)
		}
		return nil
	}
}

func consulValidate(c *command.Call) func() error {
	quiet := c.Flags.Bool("quiet", false, "Print nothing if it is valid.")
	c.Flags.String("config-format", "", "") // a file's content decides
	return func() error {
		_, warnings, err := config.LoadConsul(c.Args)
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

func consulInfo(c *consulCall) func() error {
	return func() error {
		var self struct{ Stats map[string]map[string]string }
		if _, err := c.api.Raw().Query("/v1/agent/self", &self, nil); err != nil {
			return err
		}
		for _, part := range output.Keys(self.Stats) {
			c.Out.Linef("%s:", part)
			for _, name := range output.Keys(self.Stats[part]) {
				c.Out.Linef("\t%s = %s", name, self.Stats[part][name])
			}
		}
		return nil
	}
}

func consulReload(c *consulCall) func() error {
	return func() error {
		err := c.api.Agent().Reload()
		if err == nil {
			c.Out.Linef("Configuration reload triggered")
		}
		return err
	}
}
