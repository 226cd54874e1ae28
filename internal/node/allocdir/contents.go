package allocdir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// Write replaces a file all at once, and makes the folders on its way. The name is from the allocation's folder.
func (d Dir) Write(name string, data []byte, mode fs.FileMode, owner *syscall.Credential) error {
	root, err := d.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	return write(root, path.Clean(name), data, mode, owner)
}

func write(root *os.Root, name string, data []byte, mode fs.FileMode, owner *syscall.Credential) error {
	b := builder{root: root}
	for i := range name {
		if name[i] == '/' {
			b.make(name[:i], 0o755, owner)
		}
	}
	if b.err != nil {
		return b.err
	}
	draft := path.Join(path.Dir(name), "."+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && owner != nil {
		err = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
	}
	return err
}

// Inherit moves alloc/data and the tasks' local folders here from an allocation
// that has stopped. One that has contents here already is left alone.
func (d Dir) Inherit(from Dir, tasks []string) error {
	err := d.take(from, Shared, "data")
	for _, task := range tasks {
		err = errors.Join(err, d.take(from, task, "local"))
	}
	return err
}

func (d Dir) take(from Dir, parent, name string) error {
	source, err := from.openDirectly(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	target, err := d.openDirectly(parent)
	if err != nil {
		return err
	}
	defer target.Close()
	var made unix.Stat_t
	fd := int(target.Fd())
	if err := unix.Fstatat(fd, name, &made, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	// Only a folder can replace a folder, so no symlink comes along.
	switch err := unix.Renameat(int(source.Fd()), name, fd, name); err {
	case nil:
	case unix.ENOENT, unix.EISDIR, unix.ENOTEMPTY, unix.EEXIST:
		return nil
	default:
		return err
	}
	// The tasks' users may have changed.
	return errors.Join(
		unix.Fchownat(fd, name, int(made.Uid), int(made.Gid), unix.AT_SYMLINK_NOFOLLOW),
		unix.Fchmodat(fd, name, uint32(made.Mode&0o7777), 0), //nolint:unconvert // its type depends on the system
	)
}
