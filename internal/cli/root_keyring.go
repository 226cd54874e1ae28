package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func rootKeyringCommands() []command.Command {
	return []command.Command{
		{Name: "operator root", Summary: "Look after the keys that encrypt variables and sign identities"},
		{Name: "operator root keyring", Summary: "Manage the root keys"},
		{Name: "operator root keyring list", Define: remote(rootKeyList), Summary: "List the root keys"},
		{
			Name: "operator root keyring rotate", Define: remote(rootKeyRotate), Summary: "Add a root key",
			Help: "Use -now if a key has leaked. Otherwise -prepublish lets those who verify identities learn of the key first.",
		},
		{Name: "operator root keyring remove", Args: "KEY", Define: remote(rootKeyRemove), Summary: "Remove a root key that is not active"},
	}
}

func rootKeyList(c *remoteCall) func() error {
	c.verboseFlag()
	format := c.formatFlags()
	return func() error {
		keys, _, err := c.api.Keyring().List(nil)
		if err != nil {
			return err
		}
		return printAs(c, format, keys, c.printRootKeys)
	}
}

func (c *remoteCall) printRootKeys(p *output.Printer, keys []*api.RootKeyMeta) {
	output.Table(p, keys, func(r *output.Record, key *api.RootKeyMeta) {
		r.Add("Key", c.id(key.KeyID))
		r.Add("State", key.State)
		r.Add("Create Time", output.Time(time.Unix(0, key.CreateTime)))
		published := ""
		if key.PublishTime != 0 {
			published = output.Time(time.Unix(0, key.PublishTime))
		}
		r.Add("Publish Time", published)
	})
}

func rootKeyRotate(c *remoteCall) func() error {
	var options api.KeyringRotateOptions
	c.Flags.BoolVar(&options.Full, "full", false, "Also encrypt every variable again, in the background.")
	now := c.Flags.Bool("now", false, "Make the key active at once.")
	after := c.Flags.Duration("prepublish", 0, "Publish the key now, and make it active after this `duration`.")
	c.verboseFlag()
	return func() error {
		if *now == (*after != 0) || *after < 0 {
			return errors.New("give either -now, or -prepublish with a duration such as 1h")
		}
		if !*now {
			options.PublishTime = time.Now().Add(*after).UnixNano()
		}
		key, _, err := c.api.Keyring().Rotate(&options, nil)
		if err == nil {
			c.printRootKeys(c.Out, []*api.RootKeyMeta{key})
		}
		return err
	}
}

func rootKeyRemove(c *remoteCall) func() error {
	force := c.Flags.Bool("force", false, "Remove it even if it is in use. Its variables are lost, and its identities refused.")
	c.verboseFlag()
	return func() error {
		id := c.Args[0]
		if len(id) < uuidLength { // a whole ID needs no leave to list
			keys, _, err := c.api.Keyring().List(nil)
			if err != nil {
				return err
			}
			keys = slices.DeleteFunc(keys, func(key *api.RootKeyMeta) bool { return id == "" || !strings.HasPrefix(key.KeyID, id) })
			if len(keys) != 1 {
				return fmt.Errorf("%d root keys have an ID that starts with %q", len(keys), id)
			}
			id = keys[0].KeyID
		}
		if _, err := c.api.Keyring().Delete(&api.KeyringDeleteOptions{KeyID: id, Force: *force}, nil); err != nil {
			return err
		}
		c.Out.Linef("Removed encryption key %s", id)
		return nil
	}
}

const uuidLength = 36
