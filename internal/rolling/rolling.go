// Package rolling appends to a log file, which it sets aside for a new one by size and age.
package rolling

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A File is always written under Path. An earlier one has the time of its end before
// the extension, as in audit-1893456000000000000.log. It is not safe for concurrent use.
type File struct {
	Path     string
	Mode     fs.FileMode
	MaxBytes int64         // 0 for no limit
	MaxAge   time.Duration // likewise
	Keep     int           // how many earlier files: all for 0, and none for less
	Durable  bool          // a write returns once it is on the disk

	file    *os.File
	regular bool // not a pipe or a terminal, which can be neither synced nor set aside
	size    int64
	opened  time.Time
}

// Open makes sure that the file can be written. Write does so too.
func (f *File) Open() error {
	if f.file != nil {
		if f.stillThere() {
			return nil
		}
		_ = f.Close() // all that it held was written
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, f.Mode)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = errors.Join(file.Chmod(f.Mode), f.syncFolder())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file, f.regular, f.size, f.opened = file, info.Mode().IsRegular(), info.Size(), time.Now()
	return nil
}

// stillThere notices that another program has moved, deleted or shortened the file.
func (f *File) stillThere() bool {
	named, errNamed := os.Stat(f.Path)
	held, errHeld := f.file.Stat()
	if errNamed != nil || errHeld != nil {
		return false
	}
	f.size = held.Size()
	return os.SameFile(named, held)
}

func (f *File) syncFolder() error {
	if !f.Durable {
		return nil
	}
	folder, err := os.Open(filepath.Dir(f.Path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Write appends all of p to one file, or none of it.
func (f *File) Write(p []byte) (int, error) {
	if err := f.Open(); err != nil {
		return 0, err
	}
	full, old := f.MaxBytes > 0 && f.size+int64(len(p)) > f.MaxBytes, f.MaxAge > 0 && time.Since(f.opened) >= f.MaxAge
	if f.regular && f.size > 0 && (full || old) {
		if err := f.roll(); err != nil {
			return 0, err
		}
	}
	_, err := f.file.Write(p)
	if err == nil && f.regular && f.Durable {
		err = f.file.Sync()
	}
	if err != nil {
		_ = f.file.Truncate(f.size) // or half a line would spoil the next
		return 0, err
	}
	return len(p), nil
}

func (f *File) roll() error {
	extension := filepath.Ext(f.Path)
	stem := strings.TrimSuffix(f.Path, extension) + "-"
	if err := os.Rename(f.Path, stem+strconv.FormatInt(time.Now().UnixNano(), 10)+extension); err != nil {
		return err
	}
	if f.Keep != 0 {
		entries, _ := os.ReadDir(filepath.Dir(f.Path)) // what is missed goes the next time
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			rest, ours := strings.CutPrefix(entry.Name(), filepath.Base(stem))
			when, alike := strings.CutSuffix(rest, extension)
			_, err := strconv.ParseUint(when, 10, 64)
			return !ours || !alike || err != nil || len(when) != len("1893456000000000000")
		})
		for _, entry := range entries[:max(0, len(entries)-max(f.Keep, 0))] {
			_ = os.Remove(filepath.Join(filepath.Dir(f.Path), entry.Name()))
		}
	}
	return f.Open()
}

// Close closes the file. A later write opens it again.
func (f *File) Close() (err error) {
	if f.file != nil {
		err, f.file = f.file.Close(), nil
	}
	return err
}
