package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/store"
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
		ctx, release := untilInterrupted()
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
			err = replaceFile(c.Args[0], bufio.NewReader(bar))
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
			err = readSnapshot(c, func(file io.Reader) error { return saveRedacted(path, file) })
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
	return replaceFile(path, redacted)
}

func snapshotRestore(c *remoteCall) func() error {
	return func() error {
		err := readSnapshot(c.Call, func(file io.Reader) error {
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

func snapshotInspect(c *command.Call) func() error {
	format := output.FormatFlags(c.Flags.FlagSet)
	return func() error {
		found, err := inspectSnapshot(c)
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, found)
		}
		printInspection(c.Out, found)
		return nil
	}
}

// inspectSnapshot lists the sections that have rows, largest first.
func inspectSnapshot(c *command.Call) (found cluster.Inspection, _ error) {
	if err := readSnapshot(c, func(file io.Reader) (err error) {
		found, err = cluster.Inspect(file)
		return err
	}); err != nil {
		return found, fmt.Errorf("inspecting %s: %w", c.Args[0], err)
	}
	found.Stats = slices.DeleteFunc(found.Stats, func(s store.SectionStats) bool { return s.Count == 0 })
	slices.SortStableFunc(found.Stats, func(a, b store.SectionStats) int { return cmp.Compare(b.Sum, a.Sum) })
	return found, nil
}

func printInspection(p *output.Printer, found cluster.Inspection) {
	p.Fields(func(r *output.Record) {
		r.Add("Created", output.Time(found.Created))
		r.Add("ID", found.Meta.ID)
		r.Add("Size", humanize.IBytes(uint64(found.Meta.Size)))
		r.Add("Index", found.Meta.Index)
		r.Add("Term", found.Meta.Term)
		r.Add("Version", found.Meta.Version)
	})
	total := store.SectionStats{Name: "Total"}
	for _, section := range found.Stats {
		total.Count, total.Sum = total.Count+section.Count, total.Sum+section.Sum
	}
	p.Linef("")
	output.Table(p, append(found.Stats, total), func(r *output.Record, section store.SectionStats) {
		r.Add("Type", section.Name)
		r.Add("Count", section.Count)
		r.Add("Size", humanize.IBytes(section.Sum))
	})
}

// readSnapshot streams the file that the command names, and shows how far it has come.
func readSnapshot(c *command.Call, read func(io.Reader) error) error {
	from, size := c.In, int64(0)
	if path := c.Args[0]; path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		from, size = file, info.Size()
	}
	bar := output.NewProgress(c.Err, from, size)
	defer bar.End()
	return read(bar)
}

// replaceFile durably writes a file that only its owner can read, whole or not at all.
func replaceFile(path string, content io.WriterTo) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = content.WriteTo(file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}
