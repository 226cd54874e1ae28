package allocdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// A Place is a path that a job has named. It lies in one task's folder or in the
// shared one, and no symlink can lead out of that.
type Place struct {
	dir Dir
	top string // the task's name, or Shared
	// Name is clean, and from the folder that Open returns.
	Name string
}

// Locate finds what a path means to a task. A relative one starts at the task's folder, and so does an absolute
// one, unless it names the allocation's folder on the host. An isolated task has the shared folder as /alloc.
func (d Dir) Locate(task, name string, isolated bool) (Place, error) {
	full, onHost := strings.CutPrefix(path.Clean(name), string(d)+"/")
	if !onHost {
		full = path.Join(task, name)
	}
	top, rest, _ := strings.Cut(full, "/")
	switch first, below, _ := strings.Cut(rest, "/"); {
	case top != task && top != Shared:
		return Place{}, fmt.Errorf("%s is outside the task's folder and the shared one", name)
	case top == task && strings.EqualFold(first, "private"):
		return Place{}, fmt.Errorf("%s is in the folder that the node keeps for itself", name)
	case top == task && first == Shared && isolated:
		top, rest = Shared, below
	}
	return Place{d, top, path.Clean(rest)}, nil
}

// Open opens the folder that confines the place.
func (p Place) Open() (*os.Root, error) {
	root, err := p.dir.Open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenRoot(p.top)
}

// Write is Dir.Write for the place.
func (p Place) Write(data []byte, mode fs.FileMode, owner *syscall.Credential) error {
	root, err := p.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	return p.explain(write(root, p.Name, data, mode, owner))
}

// Read returns a regular file that has no more bytes than the limit.
func (p Place) Read(limit int64) ([]byte, error) {
	root, err := p.Open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(p.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO
	if err != nil {
		return nil, p.explain(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", p.Name, limit>>20)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// explain names the place as a user knows it, and leaves out the system call and the name of any draft.
func (p Place) explain(err error) error {
	folder := "the task's folder"
	if p.top == Shared {
		folder = "the shared folder"
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	} else if failure, ok := errors.AsType[*os.LinkError](err); ok {
		err = failure.Err
	}
	switch {
	case err == nil:
		return nil
	case err.Error() == "path escapes from parent": // os does not export it
		return fmt.Errorf("%s leads out of %s by a symlink", p.Name, folder)
	case errors.Is(err, syscall.ENOSPC) && p.top != Shared && strings.HasPrefix(p.Name, "secrets/"):
		return fmt.Errorf("%s does not fit in the secrets folder, whose size resources.secrets sets: %w", p.Name, err)
	}
	return fmt.Errorf("%s in %s: %w", p.Name, folder, err)
}
