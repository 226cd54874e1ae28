package consulcli

import (
	"errors"
	"fmt"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

func connectCommands() []command.Command {
	return []command.Command{
		{Name: "connect", Summary: "Work with the service mesh"},
		{Name: "connect ca", Summary: "Configure the mesh's certificate authority"},
		{Name: "connect ca get-config", Define: remote(caGetConfig), Summary: "Print its configuration as JSON"},
		{
			Name: "connect ca set-config", Define: remote(caSetConfig), Summary: "Change its configuration",
			Help: "A new key, or \"Rotate\": true, replaces the root.",
		},
	}
}

func caGetConfig(c *remoteCall) func() error {
	return func() error {
		configuration, _, err := c.api.Connect().CAGetConfig(c.query())
		if err != nil {
			return fmt.Errorf("reading the CA's configuration: %w", err)
		}
		return c.Out.JSON(configuration)
	}
}

func caSetConfig(c *remoteCall) func() error {
	path := c.Flags.String("config-file", "", "The JSON `file` to read, or - for standard input.")
	force := c.Flags.Bool("force-without-cross-signing", false, "Do not have the old root vouch for a new one.")
	return func() error {
		if *path == "" {
			return errors.New("-config-file is required")
		}
		configuration, err := readJSONSpec[consul.CAConfig](c.Call, *path)
		if err != nil {
			return err
		}
		configuration.ForceWithoutCrossSigning = configuration.ForceWithoutCrossSigning || *force
		if _, err := c.api.Connect().CASetConfig(&configuration, nil); err != nil {
			return fmt.Errorf("setting the CA's configuration: %w", err)
		}
		c.Out.Linef("Configuration updated!")
		return nil
	}
}
