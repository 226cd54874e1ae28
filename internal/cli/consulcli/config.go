package consulcli

import (
	"errors"
	"fmt"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/configentry"
)

func configCommands() []command.Command {
	return []command.Command{
		{Name: "config", Summary: "Manage the mesh's config entries"},
		{
			Name: "config write", Args: "FILE", Define: remote(configWrite), Summary: "Create or replace a config entry",
			Help: "FILE, or - for standard input, is in HCL or JSON.",
		},
		{Name: "config read", Define: remote(configRead), Summary: "Print a config entry as JSON"},
		{Name: "config list", Define: remote(configList), Summary: "List the config entries of one kind"},
		{Name: "config delete", Define: remote(configDelete), Summary: "Delete a config entry"},
	}
}

func (c *remoteCall) configEntry(path string) (consul.ConfigEntry, error) {
	file, err := input.Read(c.Call, path)
	if err != nil {
		return nil, err
	}
	return configentry.Parse(file.Name, file.Body)
}

func (c *remoteCall) kindFlag() *string {
	return c.Flags.String("kind", "", "The `kind`, such as service-defaults.")
}

// entryCASFlags returns what gives the index to expect, or nil for any.
func (c *remoteCall) entryCASFlags() func() (*uint64, error) {
	cas := c.Flags.Bool("cas", false, "Do it only if the entry has -modify-index.")
	index := c.Flags.Uint64("modify-index", 0, "The `index` that -cas expects, or 0 for no entry.")
	return func() (*uint64, error) {
		switch {
		case *cas:
			return index, nil
		case *index != 0:
			return nil, errors.New("-modify-index needs -cas")
		}
		return nil, nil
	}
}

func configWrite(c *remoteCall) func() error {
	expected := c.entryCASFlags()
	return func() error {
		entry, errEntry := c.configEntry(c.Args[0])
		index, errIndex := expected()
		if err := errors.Join(errEntry, errIndex); err != nil {
			return err
		}
		var written bool
		var err error
		if index == nil {
			written, _, err = c.api.ConfigEntries().Set(entry, nil)
		} else {
			written, _, err = c.api.ConfigEntries().CAS(entry, *index, nil)
		}
		return c.reportEntry("written", entry.GetKind(), entry.GetName(), written, err)
	}
}

func (c *remoteCall) reportEntry(done, kind, name string, happened bool, err error) error {
	if err == nil && !happened {
		err = errors.New("its index is not -modify-index")
	}
	if err != nil {
		return fmt.Errorf("config entry %s/%s not %s: %w", kind, name, done, err)
	}
	c.Out.Linef("Config entry %s: %s/%s", done, kind, name)
	return nil
}

func configRead(c *remoteCall) func() error {
	kind, name := c.kindFlag(), c.Flags.String("name", "", "The entry's `name`.")
	return func() error {
		if *kind == "" || *name == "" {
			return errors.New("-kind and -name are required")
		}
		entry, _, err := c.api.ConfigEntries().Get(*kind, *name, c.query())
		if err != nil {
			return fmt.Errorf("reading config entry %s/%s: %w", *kind, *name, err)
		}
		return c.Out.JSON(entry)
	}
}

func configList(c *remoteCall) func() error {
	kind, filter := c.kindFlag(), c.Flags.String("filter", "", "List only those that match this `expression`.")
	return func() error {
		if *kind == "" {
			return errors.New("-kind is required")
		}
		query := c.query()
		query.Filter = *filter
		entries, _, err := c.api.ConfigEntries().List(*kind, query)
		if err != nil {
			return fmt.Errorf("listing config entries of kind %s: %w", *kind, err)
		}
		for _, entry := range entries {
			c.Out.Linef("%s", entry.GetName())
		}
		return nil
	}
}

func configDelete(c *remoteCall) func() error {
	kind, name, expected := c.kindFlag(), c.Flags.String("name", "", "The entry's `name`."), c.entryCASFlags()
	path := c.Flags.String("filename", "", "Take the kind and the name from this `file`.")
	return func() error {
		index, err := expected()
		switch {
		case err != nil:
			return err
		case *path != "" && *kind+*name == "":
			entry, err := c.configEntry(*path)
			if err != nil {
				return err
			}
			*kind, *name = entry.GetKind(), entry.GetName()
		case *path != "" || *kind == "" || *name == "":
			return errors.New("give either -kind and -name, or -filename")
		}
		deleted := true
		if index == nil {
			_, err = c.api.ConfigEntries().Delete(*kind, *name, nil)
		} else {
			deleted, _, err = c.api.ConfigEntries().DeleteCAS(*kind, *name, *index, nil)
		}
		return c.reportEntry("deleted", *kind, *name, deleted, err)
	}
}
