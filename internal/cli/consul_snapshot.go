package cli

import (
	"fmt"
	"io"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cluster"
)

func consulSnapshotCommands() []command.Command {
	return []command.Command{
		{Name: "snapshot", Summary: "Back up and restore the catalog, keys, sessions and Consul's ACLs"},
		{
			Name: "snapshot save", Args: "FILE", Define: consulRemote(consulSnapshotSave),
			Summary: "Save Consul's tables to a file",
			Help:    "It holds nothing of the scheduler's. FILE is replaced only once the whole snapshot has arrived and proved sound.",
		},
		{
			Name: "snapshot restore", Args: "FILE", Define: consulRemote(consulSnapshotRestore),
			Summary: "Replace Consul's tables with a snapshot",
			Help:    "Jobs and their services are left alone. A damaged file changes nothing.",
		},
		{Name: "snapshot inspect", Args: "FILE", Define: consulSnapshotInspect, Summary: "Check a snapshot and show what it holds"},
	}
}

func consulSnapshotSave(c *consulCall) func() error {
	return func() error {
		ctx, release := untilInterrupted()
		defer release()
		snapshot, meta, err := c.api.Snapshot().Save(c.query().WithContext(ctx))
		if err != nil {
			return fmt.Errorf("asking for a snapshot: %w", err)
		}
		defer snapshot.Close()
		if err := replaceFile(c.Args[0], checkedArchive{snapshot}); err != nil {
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

func consulSnapshotRestore(c *consulCall) func() error {
	return func() error {
		if err := readSnapshot(c.Call, func(file io.Reader) error { return c.api.Snapshot().Restore(nil, file) }); err != nil {
			return fmt.Errorf("restoring the snapshot: %w", err)
		}
		c.Out.Linef("Restored snapshot")
		return nil
	}
}

func consulSnapshotInspect(c *command.Call) func() error {
	format := prettyOrJSON(c)
	return func() error {
		found, err := inspectSnapshot(c)
		if err != nil {
			return err
		}
		return format(found, func() { printInspection(c.Out, found) })
	}
}
