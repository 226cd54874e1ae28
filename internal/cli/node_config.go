package cli

import (
	"errors"
	"fmt"
)

func nodeConfig(c *remoteCall) func() error {
	show := c.Flags.Bool("servers", false, "List the servers.")
	update := c.Flags.Bool("update-servers", false, "Replace them all with the addresses given.")
	return func() error {
		switch {
		case *show == *update || *update != (len(c.Args) > 0):
			return errors.New("give either -servers, or -update-servers and their addresses")
		case *update:
			if err := c.api.Agent().SetServers(c.Args); err != nil {
				return fmt.Errorf("updating the servers: %w", err)
			}
			c.Out.Linef("Updated server list")
			return nil
		}
		servers, err := c.api.Agent().Servers()
		for _, server := range servers {
			c.Out.Linef("%s", server)
		}
		return err
	}
}
