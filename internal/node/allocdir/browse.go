package allocdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
)

// Browse opens a file or folder for a user to read. It refuses what lies outside
// the folder or in a task's secrets or private, by whatever symlinks it is named.
func (d Dir) Browse(name string) (*os.File, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if err := checkPublic(name); err != nil {
		return nil, err
	}
	file, err := d.browse(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, model.NotFoundf("%s: no such file or directory", name)
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, model.Invalidf("%s: %w", name, failure.Err)
	}
	return file, err
}

func (d Dir) browse(name string) (*os.File, error) {
	root, err := d.Open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil {
		return nil, err
	} else if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, model.Invalidf("%s is neither a regular file nor a directory", name)
	}
	top, errTop := filepath.EvalSymlinks(string(d))
	target, errTarget := filepath.EvalSymlinks(d.Path(name))
	resolved, err := filepath.Rel(top, target)
	if err := errors.Join(errTop, errTarget, err); err != nil {
		return nil, err
	}
	if err := checkPublic(resolved); err != nil {
		return nil, err
	}
	return d.openDirectly(resolved)
}

func checkPublic(name string) error {
	top, rest, _ := strings.Cut(name, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch {
	case top == "..":
		return model.Invalidf("Path escapes the alloc directory")
	case top != Shared && (strings.EqualFold(second, "secrets") || strings.EqualFold(second, "private")): // some file systems ignore case
		return model.Forbiddenf("Reading a task's %s folder is prohibited", strings.ToLower(second))
	}
	return nil
}

// openDirectly opens a clean, local name and follows no symlink. An os.Root would
// follow one that a task put in after the name was checked.
func (d Dir) openDirectly(name string) (*os.File, error) {
	fd, err := unix.Open(string(d), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	for part := range strings.SplitSeq(name, "/") {
		if err != nil {
			break
		}
		parent := fd
		fd, err = unix.Openat(parent, part, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), d.Path(name)), nil
}
