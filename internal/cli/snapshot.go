package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/snapshotfile"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
)

func snapshotCommands() []command.Command {
	return []command.Command{
		{Name: "operator snapshot", Summary: "Back up and restore the servers' state"},
		{
			Name: "operator snapshot save", Args: "FILE", Define: remote(snapshotSave),
			Summary: "Save the servers' state to a file",
			Help:    "FILE is replaced only once the whole snapshot has arrived and its checksum is right.",
		},
		{
			Name: "operator snapshot restore", Args: "FILE", Define: remote(snapshotRestore),
			Summary: "Replace the servers' state with a snapshot",
			Help:    "All changes since the snapshot are lost, and tasks started since are stopped. A damaged file changes nothing.",
		},
		{Name: "operator snapshot status", Define: remote(snapshotStatus), Summary: "Show how the scheduled snapshots stand"},
		{
			Name: "operator snapshot redact", Args: "FILE", Define: snapshotRedact,
			Summary: "Take the keys and tokens out of a snapshot",
			Help:    "FILE is replaced, and its variables can then never be read. It needs no agent, but memory for all of the state.",
		},
		{
			Name: "operator snapshot inspect", Args: "FILE", Define: snapshotInspect,
			Summary: "Check a snapshot and show what it holds",
			Help:    "It reads the whole file, and needs no agent.",
		},
	}
}

func snapshotSave(c *remoteCall) func() error {
	var query api.QueryOptions
	c.Flags.BoolVar(&query.AllowStale, "stale", false, "Let any server answer, even with no leader.")
	redact := c.Flags.Bool("redact", false, "Leave out keys and tokens. Its variables can then never be read.")
	return func() error {
		ctx, release := command.UntilInterrupted()
		defer release()
		snapshot, err := c.api.Operator().Snapshot(query.WithContext(ctx))
		if err != nil {
			return fmt.Errorf("asking for a snapshot: %w", err)
		}
		defer snapshot.Close()
		head, err := io.ReadAll(io.LimitReader(snapshot, 4<<10))
		if err != nil {
			return fmt.Errorf("saving the snapshot: %w", err)
		}
		bar := output.NewProgress(c.Err, io.MultiReader(bytes.NewReader(head), snapshot), cluster.ArchiveSize(head))
		if *redact {
			err = saveRedacted(c.Args[0], bar)
		} else {
			err = snapshotfile.Replace(c.Args[0], bufio.NewReader(bar))
		}
		if bar.End(); err != nil {
			return fmt.Errorf("saving the snapshot: %w", err)
		}
		c.Out.Linef("State file written to %s", c.Args[0])
		return nil
	}
}

func snapshotRedact(c *command.Call) func() error {
	return func() error {
		path, err := filepath.EvalSymlinks(c.Args[0]) // or only the link would be replaced
		if err == nil {
			err = snapshotfile.Read(c, func(file io.Reader) error { return saveRedacted(path, file) })
		}
		if err != nil {
			return fmt.Errorf("redacting %s: %w", c.Args[0], err)
		}
		c.Out.Linef("Snapshot redacted")
		return nil
	}
}

func saveRedacted(path string, snapshot io.Reader) error {
	redacted, err := cluster.Redact(snapshot)
	if err != nil {
		return err
	}
	defer redacted.Close()
	return snapshotfile.Replace(path, redacted)
}

func snapshotRestore(c *remoteCall) func() error {
	snapshotfile.IdentityFlag(c.Call)
	return func() error {
		err := snapshotfile.Read(c.Call, func(file io.Reader) error {
			_, err := c.api.Operator().SnapshotRestore(file, nil)
			return err
		})
		if err != nil {
			return fmt.Errorf("restoring the snapshot: %w", err)
		}
		c.Out.Linef("Snapshot Restored")
		return nil
	}
}

func snapshotStatus(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		var status model.BackupStatus
		if _, err := c.api.Raw().Query("/v1/operator/snapshot/status", &status, nil); err != nil {
			return err
		}
		err := printAs(c, format, status, func(p *output.Printer, status model.BackupStatus) {
			p.Fields(func(r *output.Record) {
				if last := status.Last; last.Time != 0 {
					r.Add("Last Good", output.Time(last.Time.Time()))
					r.Add("Server", last.Server)
					r.Add("Destination", last.Destination)
					r.Add("Name", last.Name)
					r.Add("Index", last.Index)
					r.Add("Size", humanize.IBytes(uint64(last.Size)))
				}
			})
		})
		if err == nil && status.Error != "" {
			return fmt.Errorf("the last try failed, at %s on %s", output.Time(status.ErrorTime.Time()), status.Error)
		}
		return err
	}
}

func snapshotInspect(c *command.Call) func() error {
	snapshotfile.IdentityFlag(c)
	format := output.FormatFlags(c.Flags.FlagSet)
	return func() error {
		found, err := snapshotfile.Inspect(c)
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, found)
		}
		snapshotfile.Print(c.Out, found)
		return nil
	}
}
