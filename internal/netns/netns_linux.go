// Package netns makes network namespaces, and does work inside them.
package netns

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const ofThread = "/proc/thread-self/ns/net"

// Do runs a function inside the namespace at a path, or where the caller is if that is "". Sockets and
// processes that the function makes stay there. Goroutines that it starts are not inside.
func Do(path string, work func() error) error {
	if path == "" {
		return work()
	}
	target, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open the network namespace %s: %w", path, err)
	}
	defer unix.Close(target)
	return visit(func() error { return unix.Setns(target, unix.CLONE_NEWNET) }, work)
}

// Create makes a namespace that lasts until Remove, by mounting it on a new file.
func Create(path string) error {
	if err := os.WriteFile(path, nil, 0o400); err != nil {
		return err
	}
	return visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() error {
		return os.NewSyscallError("mount", unix.Mount(ofThread, path, "", unix.MS_BIND, ""))
	})
}

func visit(enter, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := unix.Open(ofThread, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open this process's network namespace: %w", err)
	}
	defer unix.Close(home)
	if err := enter(); err != nil {
		return fmt.Errorf("cannot enter a network namespace: %w", err)
	}
	defer func() {
		if err := unix.Setns(home, unix.CLONE_NEWNET); err != nil { // or any later socket might be in a task's network
			panic("cannot return from a network namespace: " + err.Error())
		}
	}()
	return work()
}

// Remove undoes as much of Create as was done.
func Remove(path string) error {
	_ = unix.Unmount(path, unix.MNT_DETACH) // if it stays mounted, the file cannot be removed
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Identify returns a number that no other living namespace has, or 0 if there is none at the path.
func Identify(path string) uint64 {
	var system unix.Statfs_t
	var file unix.Stat_t
	if unix.Statfs(path, &system) != nil || system.Type != unix.NSFS_MAGIC || unix.Stat(path, &file) != nil {
		return 0
	}
	return file.Ino
}

// Permitted reports whether this process may make namespaces and set up their interfaces.
func Permitted() bool {
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	return err == nil && os.Geteuid() == 0 && held[0].Effective&needed == needed
}
