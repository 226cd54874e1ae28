package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/consulcli"
)

func gossipCommands() []command.Command {
	return []command.Command{
		{Name: "operator gossip", Summary: "Look after the gossip between servers"},
		{Name: "operator gossip keyring", Summary: "Manage the keys that encrypt gossip"},
		{Name: "operator gossip keyring generate", Define: consulcli.Keygen, Summary: "Print a new key"},
		{Name: "operator gossip keyring list", Define: remote(keyList), Summary: "List the servers' keys"},
		{
			Name: "operator gossip keyring install", Args: "KEY", Summary: "Have every server accept a key",
			Define: changeKey((*api.Agent).InstallKey, "Installed the key on"),
		},
		{
			Name: "operator gossip keyring use", Args: "KEY", Summary: "Have every server send with an installed key",
			Define: changeKey((*api.Agent).UseKey, "Put the key to use on"),
		},
		{
			Name: "operator gossip keyring remove", Args: "KEY", Summary: "Have every server forget a key that is not in use",
			Define: changeKey((*api.Agent).RemoveKey, "Removed the key from"),
		},
	}
}

func keyList(c *remoteCall) func() error {
	return func() error {
		reply, err := c.api.Agent().ListKeys()
		if err != nil {
			return err
		}
		c.Out.Linef("Key")
		for _, key := range slices.Sorted(maps.Keys(reply.Keys)) {
			c.Out.Linef("%s", key)
			if holders := reply.Keys[key]; holders < reply.NumNodes {
				c.Warn(fmt.Sprintf("only %d of %d servers have that key", holders, reply.NumNodes))
			}
		}
		return nil
	}
}

func changeKey(change func(*api.Agent, string) (*api.KeyringResponse, error), done string) func(*command.Call) func() error {
	return remote(func(c *remoteCall) func() error {
		return func() error {
			reply, err := change(c.api.Agent(), c.Args[0])
			if err == nil {
				c.Out.Linef("%s %d servers", done, reply.NumNodes)
			}
			return err
		}
	})
}
