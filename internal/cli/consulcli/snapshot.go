package consulcli

import (
	"fmt"
	"io"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/snapshotfile"
	"github.com/muster/muster/internal/cluster"
)

func snapshotCommands() []command.Command {
	return []command.Command{
		{Name: "snapshot", Summary: "Back up and restore the catalog, keys, sessions and Consul's ACLs"},
		{
			Name: "snapshot save", Args: "FILE", Define: remote(snapshotSave),
			Summary: "Save Consul's tables to a file",
			Help:    "It holds nothing of the scheduler's. FILE is replaced only once the whole snapshot has arrived and proved sound.",
		},
		{
			Name: "snapshot restore", Args: "FILE", Define: remote(snapshotRestore),
			Summary: "Replace Consul's tables with a snapshot",
			Help:    "Jobs and their services are left alone. A damaged file changes nothing.",
		},
		{Name: "snapshot inspect", Args: "FILE", Define: snapshotInspect, Summary: "Check a snapshot and show what it holds"},
	}
}

func snapshotSave(c *remoteCall) func() error {
	return func() error {
		ctx, release := command.UntilInterrupted()
		defer release()
		snapshot, meta, err := c.api.Snapshot().Save(c.query().WithContext(ctx))
		if err != nil {
			return fmt.Errorf("asking for a snapshot: %w", err)
		}
		defer snapshot.Close()
		if err := snapshotfile.Replace(c.Args[0], checkedArchive{snapshot}); err != nil {
			return fmt.Errorf("saving the snapshot: %w", err)
		}
		c.Out.Linef("Saved and verified snapshot to index %d", meta.LastIndex)
		return nil
	}
}

// A checkedArchive fails to be written unless it is sound.
type checkedArchive struct{ from io.Reader }

func (a checkedArchive) WriteTo(to io.Writer) (int64, error) {
	found, err := cluster.Inspect(io.TeeReader(a.from, to))
	return found.Meta.Size, err
}

func snapshotRestore(c *remoteCall) func() error {
	snapshotfile.IdentityFlag(c.Call)
	return func() error {
		if err := snapshotfile.Read(c.Call, func(file io.Reader) error { return c.api.Snapshot().Restore(nil, file) }); err != nil {
			return fmt.Errorf("restoring the snapshot: %w", err)
		}
		c.Out.Linef("Restored snapshot")
		return nil
	}
}

func snapshotInspect(c *command.Call) func() error {
	snapshotfile.IdentityFlag(c)
	format := prettyOrJSON(c)
	return func() error {
		found, err := snapshotfile.Inspect(c)
		if err != nil {
			return err
		}
		return format(found, func() { snapshotfile.Print(c.Out, found) })
	}
}
