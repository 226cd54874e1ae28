package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/cgroup"
)

// Check says why this process cannot make sandboxes, if it cannot.
func Check() error {
	if os.Geteuid() != 0 {
		return errors.New("the agent has to run as root")
	}
	// A call that changes nothing, to the newest of the kernel's features that are needed.
	switch err := unix.MountSetattr(unix.AT_FDCWD, "/", 0, new(unix.MountAttr)); err {
	case nil:
	case unix.ENOSYS:
		return errors.New("it needs Linux 5.12 or later")
	default:
		return fmt.Errorf("the agent may not make mounts, as in a container without privileges: %w", err)
	}
	if err := cgroup.Check(); err != nil {
		return fmt.Errorf("it needs control groups: %w", err)
	}
	return nil
}

// Start makes the sandbox and its first process, a child of this one, in the network namespace at a path if
// one is given. The caller removes the Group, also after an error.
func (s *Spec) Start(c Command, network string, reaper Reaper) (pid int, err error) {
	if err := s.Group.Create(s.Limits); err != nil {
		return 0, fmt.Errorf("cannot make its control group: %s", err.Error()) // which is never the spec's fault
	}
	return s.launch(c, reaper, func(child *script) error {
		if err := enterNetwork(network); err != nil {
			return err
		}
		if err := s.enterRoot(); err != nil {
			return err
		}
		if !s.HostPID {
			child.clone.flags |= unix.CLONE_NEWPID
		}
		if !s.HostIPC {
			child.clone.flags |= unix.CLONE_NEWIPC
		}
		child.mountProc()
		return nil
	})
}

// Join starts another child, in the sandbox of a process. Same tells whether that still has its PID.
func (s *Spec) Join(member int, same func() bool, c Command) (pid int, err error) {
	pidfd, err := unix.PidfdOpen(member, 0)
	if err == nil {
		defer unix.Close(pidfd)
	}
	if !same() {
		return 0, errors.New("the task is not running")
	} else if err != nil {
		return 0, os.NewSyscallError("pidfd_open", err)
	}
	forked := 0
	note := func(fork func() (int, error)) (_ int, err error) {
		forked, err = fork()
		return forked, err
	}
	pid, err = s.launch(c, note, func(*script) error {
		if err := unix.Setns(pidfd, unix.CLONE_NEWNS|unix.CLONE_NEWPID|unix.CLONE_NEWIPC|unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("cannot enter the task's namespaces: %w", err)
		}
		return nil
	})
	if err != nil && forked != 0 {
		_, _ = unix.Wait4(forked, nil, 0, nil) // Go's handlers restart it
	}
	return pid, err
}

func (s *Spec) launch(c Command, reaper Reaper, enter func(child *script) error) (pid int, err error) {
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		unix.Umask(0o022)
		child, err := newScript()
		if err != nil {
			return err
		}
		defer child.close()
		if err := child.joinGroup(s.Group); err != nil {
			return err
		}
		if err := enter(child); err != nil {
			return err
		}
		program, err := findProgram(c)
		if err != nil {
			return err
		}
		if s.HostPID {
			if err := child.shunOutsiders(); err != nil {
				return err
			}
		}
		child.takeStdio(c)
		child.dropPrivileges(c.User, s.Privileges)
		child.execute(program, c)
		pid, err = child.run(reaper)
		return err
	})
	return pid, err
}

// onSpareThread runs work on a thread that ends with it, so that nothing has to be undone.
func onSpareThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			done <- work()
			return
		}
		// The first thread never ends, and /proc/self describes it.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(work)
	}()
	return <-done
}

func enterNetwork(path string) error {
	if path == "" {
		return nil
	}
	namespace, err := os.Open(path)
	if err == nil {
		defer namespace.Close()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		return fmt.Errorf("cannot enter the group's network: %w", err)
	}
	return nil
}

// findProgram looks from inside the sandbox.
func findProgram(c Command) (string, error) {
	name := c.Args[0]
	folders := []string{"/"}
	if !strings.Contains(name, "/") {
		var path string
		if i := slices.IndexFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }); i >= 0 {
			path = c.Env[i][len("PATH="):]
		}
		folders = filepath.SplitList(cmp.Or(path, "/usr/local/bin:/usr/bin:/bin"))
	}
	for _, folder := range folders {
		program := filepath.Join("/", folder, name)
		if info, err := os.Stat(program); err == nil && !info.IsDir() {
			return program, nil
		}
	}
	return "", refusal(fmt.Sprintf("the command %q was not found in the task's folder or in what it sees of the node", name))
}
