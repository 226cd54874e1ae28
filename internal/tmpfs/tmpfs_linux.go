// Package tmpfs puts folders in memory, so that what is written there never reaches a disk.
package tmpfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// source marks our mounts in the system's list.
const source = "muster"

// Mount covers an open folder with an empty one of the same owner and mode, unless it is a mount already.
// The error is an os.ErrPermission if this process may not mount.
func Mount(folder *os.File, megabytes int) error {
	var own, parent unix.Stat_t
	fd := int(folder.Fd())
	if err := errors.Join(unix.Fstat(fd, &own), unix.Fstatat(fd, "..", &parent, 0)); err != nil || own.Dev != parent.Dev {
		return err
	}
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	target := fmt.Sprintf("/proc/self/fd/%d", fd)
	options := fmt.Sprintf("size=%dm,mode=%o,uid=%d,gid=%d", megabytes, own.Mode&0o7777, own.Uid, own.Gid)
	err := unix.Mount(source, target, "tmpfs", flags, options+",noswap")
	if err == unix.EINVAL { // before Linux 6.4
		err = unix.Mount(source, target, "tmpfs", flags, options)
	}
	return err
}

// Unmount undoes Mount, if there is one at a path. Its memory is freed when the last of its files is closed.
func Unmount(path string) { _ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) }

// UnmountAll undoes every Mount inside a folder.
func UnmountAll(folder string) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return
	}
	mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(folder))
	for _, m := range mounts {
		if m.FSType == "tmpfs" && m.Source == source {
			Unmount(m.Mountpoint)
		}
	}
}
