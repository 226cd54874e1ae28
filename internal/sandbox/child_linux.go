package sandbox

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/cgroup"
)

// joinGroup has the child born in the group, or move its one thread there. Moving
// a whole process would wait for a lock on every process of the machine.
func (s *script) joinGroup(group cgroup.Group) error {
	for _, folder := range group.Folders() {
		name, mode := filepath.Join(folder, "tasks"), os.O_WRONLY
		if cgroup.Unified() {
			name, mode = folder, os.O_RDONLY
		}
		file, err := os.OpenFile(name, mode, 0)
		if err != nil {
			return err
		}
		if s.files = append(s.files, file); cgroup.Unified() {
			s.clone.flags, s.clone.cgroup = s.clone.flags|unix.CLONE_INTO_CGROUP, uint64(file.Fd())
		} else {
			s.call("join its control group", unix.SYS_WRITE, file.Fd(), s.text("0"), 1)
		}
	}
	return nil
}

// mountProc leaves read-only the parts through which root could change the host.
func (s *script) mountProc() {
	const purpose, flags = "mount /proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	s.call(purpose, unix.SYS_MOUNT, s.text("proc"), s.text("/proc"), s.text("proc"), flags)
	for _, name := range []string{"acpi", "asound", "bus", "fs", "irq", "scsi", "sys", "sysrq-trigger"} {
		path := s.text("/proc/" + name)
		s.call(purpose, unix.SYS_MOUNT, path, path, 0, unix.MS_BIND).tolerated = unix.ENOENT
		s.call(purpose, unix.SYS_MOUNT, 0, path, 0, flags|unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY).tolerated = unix.ENOENT
	}
}

// takeStdio closes every other file at once, and not at the exec: until then,
// /proc/self/fd/N as a folder or program would lead out of the sandbox.
func (s *script) takeStdio(c Command) {
	// An agent that its service manager shields from the kernel's killer must not pass that on.
	// A new file gets the lowest free number.
	const reset = "reset its oom_score_adj"
	s.call(reset, unix.SYS_CLOSE, 0)
	s.call(reset, unix.SYS_OPENAT, 0, s.text("/proc/self/oom_score_adj"), unix.O_WRONLY)
	s.call(reset, unix.SYS_WRITE, 0, s.text("0"), 1).tolerated = unix.EACCES

	const purpose = "set up its input and output"
	for i, fd := range c.Stdio {
		s.call(purpose, unix.SYS_DUP3, fd, uintptr(i))
	}
	report := s.report.Fd()
	if report > 3 {
		s.call(purpose, unix.SYS_CLOSE_RANGE, 3, report-1)
	}
	s.call(purpose, unix.SYS_CLOSE_RANGE, report+1, math.MaxUint32)
	s.call(purpose, unix.SYS_SETSID)
	if c.Terminal {
		s.call(purpose, unix.SYS_IOCTL, 0, unix.TIOCSCTTY)
	}
}

func (s *script) dropPrivileges(user *syscall.Credential, p Privileges) {
	const purpose = "drop its privileges"
	prctl := func(args ...uintptr) { s.call(purpose, unix.SYS_PRCTL, args...) }
	prctl(unix.PR_SET_DUMPABLE, 0) // it has a copy of this process's memory
	prctl(unix.PR_SET_NO_NEW_PRIVS, 1)
	prctl(unix.PR_SET_KEEPCAPS, 1)
	var own uint64
	for n := range uintptr(64) {
		if has, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, n, 0, 0, 0); has != 1 {
			continue
		}
		if own |= 1 << n; p.Bound&(1<<n) == 0 {
			prctl(unix.PR_CAPBSET_DROP, n)
		}
	}
	held := p.Held & p.Bound & own
	if user = cmp.Or(user, new(syscall.Credential)); user.Uid == 0 {
		held = p.Bound & own
	}

	const become = "become its user"
	s.call(become, unix.SYS_SETGROUPS, uintptr(len(user.Groups)), s.pointer(unsafe.Pointer(unsafe.SliceData(user.Groups))))
	s.call(become, unix.SYS_SETGID, uintptr(user.Gid))
	s.call(become, unix.SYS_SETUID, uintptr(user.Uid))

	header, sets := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	for i := range sets {
		half := uint32(held >> (32 * i))
		sets[i] = unix.CapUserData{Effective: half, Permitted: half, Inheritable: half}
	}
	s.call(purpose, unix.SYS_CAPSET, s.pointer(unsafe.Pointer(header)), s.pointer(unsafe.Pointer(sets)))
	for n := range uintptr(64) {
		if held&(1<<n) != 0 {
			prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, n)
		}
	}
}

func (s *script) execute(program string, c Command) {
	s.call("enter the folder "+c.Dir, unix.SYS_CHDIR, s.text(c.Dir))
	s.call("run "+program, unix.SYS_EXECVE, s.text(program), s.list(c.Args), s.list(c.Env))
}

// shunOutsiders keeps the child from the files and memory of processes that it
// did not start, which /proc would show to the same user. Any Landlock domain does that,
// so this one allows all that it governs. A kernel without Landlock's second version is let be.
func (s *script) shunOutsiders() error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < 2 {
		return nil
	}
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	defer root.Close()
	governed := unix.LandlockRulesetAttr{Access_fs: unix.LANDLOCK_ACCESS_FS_REFER}
	allowed := unix.LandlockPathBeneathAttr{Allowed_access: governed.Access_fs, Parent_fd: int32(root.Fd())}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&governed)), unsafe.Sizeof(governed), 0)
	if errno == 0 {
		s.files = append(s.files, os.NewFile(rules, "landlock"))
		_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&allowed)), 0, 0, 0)
	}
	if errno != 0 {
		return fmt.Errorf("cannot keep it from other processes: %w", errno)
	}
	s.call("keep it from other processes", unix.SYS_LANDLOCK_RESTRICT_SELF, rules)
	return nil
}
