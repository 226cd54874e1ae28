package allocdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// WriteLocal makes a file, named from a task's local folder, in place of whatever is there.
func (d Dir) WriteLocal(task, name string, data []byte, owner *syscall.Credential) error {
	root, err := d.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	name = path.Join(task, "local", name)
	b := builder{root: root}
	for i := range name {
		if name[i] == '/' {
			b.make(name[:i], 0o700, owner)
		}
	}
	if b.err != nil {
		return b.err
	}
	_ = root.Remove(name) // if it stays, O_EXCL says so
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && owner != nil {
		err = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return errors.Join(err, file.Close())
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
