package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
)

// recordFormat rises when an older agent could misread a record.
const recordFormat = 1

type record struct {
	Format int
	Volume *model.HostVolume
}

func readRecord(path string) (*model.HostVolume, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.Format != recordFormat || r.Volume == nil {
		return nil, fmt.Errorf("%s has format %d, and this muster reads volumes of format %d", path, r.Format, recordFormat)
	}
	return r.Volume, nil
}

func (s *Set) recordOf(id model.ID) string { return filepath.Join(s.records, id.String()+".json") }

func (s *Set) save(volume *model.HostVolume) error {
	data, err := json.Marshal(record{recordFormat, volume})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.records, 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(s.recordOf(volume.ID), data); err != nil {
		return err
	}
	if err := atomicfile.SyncFolder(filepath.Dir(s.records)); err != nil { // the records' folder may be new
		return err
	}
	s.edit(func() {
		s.dynamic[volume.ID] = volume
		delete(s.broken, volume.ID)
	})
	return nil
}

func (s *Set) forget(id model.ID) error {
	if err := os.Remove(s.recordOf(id)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.edit(func() {
		delete(s.dynamic, id)
		delete(s.broken, id)
	})
	return atomicfile.SyncFolder(s.records)
}
