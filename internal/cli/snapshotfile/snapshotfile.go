// Package snapshotfile reads, describes and writes the snapshot files of both faces.
package snapshotfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/store"
)

// Inspect lists the sections that have rows, largest first.
func Inspect(c *command.Call) (found cluster.Inspection, _ error) {
	if err := Read(c, func(file io.Reader) (err error) {
		found, err = cluster.Inspect(file)
		return err
	}); err != nil {
		return found, fmt.Errorf("inspecting %s: %w", c.Args[0], err)
	}
	found.Stats = slices.DeleteFunc(found.Stats, func(s store.SectionStats) bool { return s.Count == 0 })
	slices.SortStableFunc(found.Stats, func(a, b store.SectionStats) int { return cmp.Compare(b.Sum, a.Sum) })
	return found, nil
}

// Print shows what Inspect found.
func Print(p *output.Printer, found cluster.Inspection) {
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

// Read streams the file that the command names, and shows how far it has come.
func Read(c *command.Call, read func(io.Reader) error) error {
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
	plain, err := decrypted(c, bar)
	if err != nil {
		return err
	}
	return read(plain)
}

// Replace durably writes a file that only its owner can read, whole or not at all.
func Replace(path string, content io.WriterTo) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	folder := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := content.WriteTo(file); err != nil {
		return err
	}
	return errors.Join(file.CloseAtomicallyReplace(), atomicfile.SyncFolder(folder))
}
