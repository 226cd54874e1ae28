// Package allocdir lays out an allocation's folder:
//
//	alloc/{data,logs,tmp}             shared by its tasks
//	TASK/{local,secrets,private,tmp}  one task's own
//
// Only the agent's user and the users of its tasks can enter it. Tasks may
// plant symlinks, so everything inside is reached through an os.Root.
package allocdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/internal/supervisor/logfile"
)

// Shared is the folder that the tasks have in common, and Logs the one within it for their output.
const (
	Shared = "alloc"
	Logs   = Shared + "/logs"
)

// A Dir is the absolute path of an allocation's folder.
type Dir string

// Path is the absolute path of something inside.
func (d Dir) Path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Open opens the folder.
func (d Dir) Open() (*os.Root, error) { return os.OpenRoot(string(d)) }

// Log names a task's "stdout" or "stderr".
func Log(task, stream string) logfile.Series { return logfile.Series(Logs + "/" + task + "." + stream) }

// Build makes what is missing of the folder, for tasks that run as the given users, or nil for the agent's.
func (d Dir) Build(tasks map[string]*syscall.Credential) error {
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	root, err := d.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	b := builder{root: root}
	var guests []uint32
	for task, user := range tasks {
		if task == Shared || !filepath.IsLocal(task) || task == "." || filepath.Base(task) != task {
			return fmt.Errorf("%q cannot be the name of a task's folder", task)
		}
		for _, name := range []string{"", "/local", "/secrets", "/private", "/tmp"} {
			b.make(task+name, 0o700, user)
		}
		if user != nil {
			guests = append(guests, user.Uid)
		}
	}
	open, sticky := fs.FileMode(0o700), fs.FileMode(0o700)
	if len(guests) > 0 {
		open, sticky = 0o777, 0o777|fs.ModeSticky
	}
	b.make(Shared, sticky, nil)
	b.make(Shared+"/data", open, nil)
	b.make(Shared+"/tmp", sticky, nil)
	b.make(Logs, open&0o755, nil)
	if b.err != nil || len(guests) == 0 {
		return b.err
	}
	return d.admit(guests)
}

// admit lets users into the folder.
func (d Dir) admit(users []uint32) error {
	err := allow(string(d), users)
	if err == nil {
		return nil
	}
	for _, user := range users {
		if user != users[0] {
			return fmt.Errorf("tasks of different users need access control lists in %s: %w", filepath.Dir(string(d)), err)
		}
	}
	return os.Lchown(string(d), int(users[0]), -1)
}

// A builder makes folders until one fails.
type builder struct {
	root *os.Root
	err  error
}

// make leaves alone what exists, which a task may have replaced.
func (b *builder) make(name string, mode fs.FileMode, owner *syscall.Credential) {
	if b.err != nil {
		return
	}
	if err := b.root.Mkdir(name, 0o700); err != nil {
		if !errors.Is(err, fs.ErrExist) {
			b.err = err
		}
		return
	}
	if mode != 0o700 {
		b.err = b.root.Chmod(name, mode)
	}
	if owner != nil {
		b.err = errors.Join(b.err, b.root.Lchown(name, int(owner.Uid), int(owner.Gid)))
	}
}

// Remove deletes the folder, even where a task has made part of it read-only.
func (d Dir) Remove() error {
	d.unmount()
	if os.RemoveAll(string(d)) == nil { // follows no symlink
		return nil
	}
	if root, err := d.Open(); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(string(d))
}
