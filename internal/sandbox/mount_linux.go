package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Mounts are made detached and placed by descriptor, so that no path is looked up twice.

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = inert | unix.MOUNT_ATTR_RDONLY
)

// bind returns a copy of the mount at an open file, with those below it if flags has AT_RECURSIVE.
func bind(source int, flags uint, attributes uint64, propagation Propagation) (int, error) {
	tree, err := unix.OpenTree(source, "", flags|unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	change := unix.MountAttr{
		Attr_set:    attributes,
		Propagation: [...]uint64{Private: unix.MS_PRIVATE, FromHost: unix.MS_SLAVE, BothWays: unix.MS_SHARED}[propagation],
	}
	if err := unix.MountSetattr(tree, "", flags|unix.AT_EMPTY_PATH, &change); err != nil {
		_ = unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

// create returns a mount of a new file system. An option is "name=value".
func create(kind string, attributes int, options ...string) (int, error) {
	system, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(system)
	for _, option := range append(options, "source="+kind) {
		name, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(system, name, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(system); err != nil {
		return -1, err
	}
	return unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, attributes)
}

// attach puts a mount at a path below a folder.
func attach(tree, root int, target string) error {
	point, err := makePoint(root, target, typeOf(tree) == unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return unix.MoveMount(tree, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// makePoint opens a clean, absolute path below a folder, and makes what is missing of it. It
// follows no symlink. A file can be mounted on one, which /etc/resolv.conf often is.
func makePoint(root int, path string, folder bool) (int, error) {
	at, err := unix.FcntlInt(uintptr(root), unix.F_DUPFD_CLOEXEC, 0)
	walked := ""
	for name := range strings.SplitSeq(path[1:], "/") {
		if err != nil {
			break
		}
		walked = path[:len(walked)+1+len(name)]
		parent, wantFolder := at, folder || walked != path
		at, err = makeEntry(parent, name, wantFolder)
		if _ = unix.Close(parent); err == nil && wantFolder != (typeOf(at) == unix.S_IFDIR) {
			what := map[uint32]string{unix.S_IFDIR: "a folder", unix.S_IFLNK: "a symlink"}[typeOf(at)]
			if _ = unix.Close(at); what == "" {
				what = "a file"
			}
			return -1, refusal(fmt.Sprintf("%s is %s", walked, what))
		}
	}
	return at, err
}

func makeEntry(parent int, name string, folder bool) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, name, flags, 0)
	if !errors.Is(err, os.ErrNotExist) {
		return fd, err
	}
	if folder {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	}
	if err != nil && err != unix.EEXIST { // another task may have made it in a shared folder
		return -1, err
	}
	return unix.Openat(parent, name, flags, 0)
}

// openBeneath opens a path below a folder, by way of no symlink.
func openBeneath(folder int, path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(folder, "./"+path, &how)
	if err == unix.ELOOP {
		return -1, refusal("a symlink is in the way")
	}
	return fd, err
}

func typeOf(fd int) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // fails only if it is not open
	return stat.Mode & unix.S_IFMT
}

// A refusal is a reason that trying again will not change.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Unwrap() error { return unix.EINVAL }
