package telemetry

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Rotation says when a file gives way to a new one, and how many old ones stay.
type Rotation struct {
	Bytes    int64         // 0 is no limit
	Duration time.Duration // 0 is no limit
	MaxFiles int           // 0 keeps all, and -1 none
}

// A RotatingFile is appended to under one name. Old ones are named NAME-NANOSECONDS.EXT, as Nomad's and Consul's are.
type RotatingFile struct {
	path     string
	rotation Rotation

	mu    sync.Mutex
	file  *os.File
	size  int64
	begun time.Time
}

// OpenRotatingFile makes the file and its folder if need be.
func OpenRotatingFile(path string, rotation Rotation) (*RotatingFile, error) {
	f := &RotatingFile{path: path, rotation: rotation}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	return f, f.open()
}

// open leaves the old file in use if it fails.
func (f *RotatingFile) open() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if f.file != nil {
		err = f.file.Close()
	}
	f.file, f.size, f.begun = file, info.Size(), time.Now()
	return err
}

// Write never splits a record between files, and keeps it even if the file cannot be rotated.
func (f *RotatingFile) Write(record []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var errRotate error
	full := f.rotation.Bytes > 0 && f.size+int64(len(record)) > f.rotation.Bytes
	if old := f.rotation.Duration > 0 && time.Since(f.begun) >= f.rotation.Duration; f.size > 0 && (full || old) {
		errRotate = f.rotate()
	}
	n, err := f.file.Write(record)
	f.size += int64(n)
	return n, cmp.Or(err, errRotate)
}

func (f *RotatingFile) rotate() error {
	extension := filepath.Ext(f.path)
	stem := strings.TrimSuffix(f.path, extension) + "-"
	errRename := os.Rename(f.path, stem+strconv.FormatInt(time.Now().UnixNano(), 10)+extension)
	if err := errors.Join(errRename, f.open()); err != nil || f.rotation.MaxFiles == 0 {
		return err
	}
	files, err := os.ReadDir(filepath.Dir(f.path)) // by name, and so by age
	files = slices.DeleteFunc(files, func(file os.DirEntry) bool {
		stamp, ours := strings.CutPrefix(strings.TrimSuffix(file.Name(), extension), filepath.Base(stem))
		nanoseconds, err := strconv.ParseInt(stamp, 10, 64)
		return !ours || err != nil || nanoseconds < 1e17 || filepath.Ext(file.Name()) != extension // agent-2.log is somebody else's
	})
	for _, file := range files[:max(len(files)-max(f.rotation.MaxFiles, 0), 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(f.path), file.Name())))
	}
	return err
}

// Reopen follows the name to a new file, if another program has moved the old one away.
func (f *RotatingFile) Reopen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	named, errNamed := os.Stat(f.path)
	if held, err := f.file.Stat(); err == nil && errNamed == nil && os.SameFile(held, named) {
		return nil
	}
	return f.open()
}

// Close closes the file.
func (f *RotatingFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Close()
}
