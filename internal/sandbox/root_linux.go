package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/cgroup"
)

// A layout gathers the mounts of a sandbox while the host is still in sight, until one fails.
type layout struct {
	*Spec
	root   int // the folder, on the host
	hidden []string
	grafts []graft
	links  map[string]string // the views that are symlinks, and where they lead
	open   []int
	err    error
}

// A graft is a detached mount and its place.
type graft struct {
	tree   int
	target string
}

// enterRoot moves this thread to a mount namespace that has the sandbox's files and no others.
func (s *Spec) enterRoot() error {
	l := &layout{Spec: s, links: map[string]string{}}
	defer func() {
		for _, fd := range l.open {
			_ = unix.Close(fd)
		}
	}()
	l.findHidden()
	l.root = l.keep("/")(l.openSource(s.Root))
	top := l.keep("/")(bind(l.root, 0, inert, Private))
	l.addViews()
	l.addSystem()
	for _, m := range s.Mounts {
		m.Target = l.followLinks(m.Target)
		l.addMount(m)
	}
	if l.err != nil {
		return l.err
	}
	if err := pivot(top, s.Root); err != nil {
		return fmt.Errorf("cannot change its root: %w", err)
	}
	for _, g := range l.grafts {
		if l.fail(g.target, attach(g.tree, top, g.target)); l.err != nil {
			return l.err
		}
	}
	l.keep("/proc")(makePoint(top, "/proc", true))
	for name, to := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(to, "/dev/"+name); !errors.Is(err, os.ErrExist) {
			l.fail("/dev", err)
		}
	}
	return l.err
}

// pivot makes a detached mount the root of a new namespace, and drops the host's.
func pivot(top int, at string) error {
	for _, do := range []func() error{
		func() error { return unix.Unshare(unix.CLONE_NEWNS) },
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error {
			return unix.MoveMount(top, "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH)
		},
		func() error { return unix.Fchdir(top) },
		func() error { return unix.PivotRoot(".", ".") }, // which leaves the old root on top of the new
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) fail(target string, err error) {
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("cannot mount %s: %w", target, err)
	}
}

// keep takes the result of opening something for a target.
func (l *layout) keep(target string) func(fd int, err error) int {
	return func(fd int, err error) int {
		if l.fail(target, err); err != nil {
			return -1
		}
		l.open = append(l.open, fd)
		return fd
	}
}

// add takes the result of making the mount for a target.
func (l *layout) add(target string) func(tree int, err error) {
	return func(tree int, err error) { l.grafts = append(l.grafts, graft{l.keep(target)(tree, err), target}) }
}

func (l *layout) openSource(path string) (int, error) {
	rest, untrusted := below(l.Untrusted, path)
	if !untrusted {
		return unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	folder, err := unix.Open(l.Untrusted, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(folder)
	return openBeneath(folder, rest, unix.O_PATH)
}

func (l *layout) addMount(m Mount) {
	if _, inProc := below("/proc", m.Target); inProc || m.Target == "/" {
		l.fail(m.Target, refusal("nothing can be mounted there"))
	}
	if m.Source == "" {
		l.add(m.Target)(create("tmpfs", readOnly, "mode=0"))
		return
	}
	attributes := uint64(inert)
	if m.ReadOnly {
		attributes = readOnly
	}
	source := l.keep(m.Source + " at " + m.Target)(l.openSource(m.Source))
	l.add(m.Target)(bind(source, unix.AT_RECURSIVE, attributes, m.Propagation))
	l.hideIn(source, m)
}

// findHidden resolves the hidden folders, less those inside another.
func (l *layout) findHidden() {
	for _, path := range l.Hidden {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			l.hidden = append(l.hidden, resolved)
		}
	}
	slices.Sort(l.hidden)
	var outermost []string
	for _, path := range l.hidden {
		if !slices.ContainsFunc(outermost, func(outer string) bool { _, ok := below(outer, path); return ok }) {
			outermost = append(outermost, path)
		}
	}
	l.hidden = outermost
}

// hideIn covers the hidden folders that a mount would show, judging by what was opened for it.
func (l *layout) hideIn(source int, m Mount) {
	opened, err := os.Readlink(pathOf(source))
	l.fail(m.Target, err)
	for _, hidden := range l.hidden {
		if rest, ok := below(opened, hidden); ok && m.Propagation == BothWays { // the cover would reach the host
			l.fail(m.Target, refusal("a bidirectional mount cannot hold the agent's own folders"))
		} else if ok {
			l.addMount(Mount{Target: filepath.Join(m.Target, rest)})
		}
	}
}

func (l *layout) addViews() {
	var views []Mount
	for _, view := range l.Views {
		if resolved, err := filepath.EvalSymlinks(view.Source); err == nil && !l.link(view, resolved) {
			views = append(views, Mount{Source: resolved, Target: view.Target, ReadOnly: true})
		}
	}
	slices.SortFunc(views, func(a, b Mount) int { return cmp.Compare(a.Target, b.Target) })
	for _, view := range views {
		l.makeRoom(view, slices.Concat(views, l.Mounts))
		own := l.ownFiles(view.Target)
		if own < 0 {
			l.addMount(view)
			continue
		}
		source := l.keep(view.Target)(l.openSource(view.Source))
		l.add(view.Target)(create("overlay", readOnly, "lowerdir="+pathOf(own)+":"+pathOf(source)))
		l.hideIn(source, view)
	}
}

// link copies a symlink such as /bin that leads into another view, so that the relative links in there hold.
func (l *layout) link(view Mount, resolved string) bool {
	shows := func(other Mount) bool {
		_, ok := below(other.Source, resolved)
		return ok && other.Source == other.Target
	}
	if resolved == view.Source || filepath.Dir(view.Target) != "/" || !slices.ContainsFunc(l.Views, shows) {
		return false
	}
	name := filepath.Base(view.Target)
	_ = unix.Symlinkat(resolved[1:], l.root, name) // it may be there from an earlier run
	if _, err := unix.Readlinkat(l.root, name, make([]byte, 1)); err != nil {
		return false
	}
	l.links[view.Target] = resolved
	return true
}

func (l *layout) followLinks(target string) string {
	for link, to := range l.links {
		if rest, ok := below(link, target); ok {
			return filepath.Join(to, rest)
		}
	}
	return target
}

// makeRoom makes, among the sandbox's own files, the mount points that a view lacks.
func (l *layout) makeRoom(view Mount, mounts []Mount) {
	for _, m := range mounts {
		target := l.followLinks(m.Target)
		if rest, ok := below(view.Target, target); ok {
			if _, err := os.Lstat(filepath.Join(view.Source, rest)); err != nil {
				info, err := os.Stat(m.Source)
				l.keep(target)(makePoint(l.root, target, err != nil || info.IsDir()))
			}
		}
	}
}

// ownFiles opens a folder of the sandbox's if there is anything in it, or else returns -1.
func (l *layout) ownFiles(path string) int {
	fd, err := openBeneath(l.root, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return -1
	}
	l.open = append(l.open, fd)
	entries := make([]byte, 1024)
	n, _ := unix.ReadDirent(fd, entries)
	if _, found, _ := unix.ParseDirent(entries[:max(n, 0)], 1, nil); found == 0 {
		return -1
	}
	return fd
}

// addSystem adds /dev and /sys. Every other mount is nodev, so these devices are the only ones that open.
func (l *layout) addSystem() {
	l.add("/dev")(create("tmpfs", inert, "mode=755", "size=64k"))
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		path := "/dev/" + name
		l.add(path)(bind(l.keep(path)(l.openSource(path)), 0, unix.MOUNT_ATTR_RDONLY, Private))
	}
	l.add("/dev/pts")(create("devpts", unix.MOUNT_ATTR_NOSUID, "ptmxmode=666", "mode=620"))
	if l.HostIPC {
		l.addMount(Mount{Source: "/dev/shm", Target: "/dev/shm"})
	} else {
		l.add("/dev/shm")(create("tmpfs", inert, "mode=1777")) // its pages count as the sandbox's memory
	}
	// Language runtimes size themselves by their own control group.
	const groups = "/sys/fs/cgroup"
	l.add("/sys")(create("sysfs", readOnly))
	if !cgroup.Unified() {
		l.add(groups)(create("tmpfs", inert, "mode=755", "size=4k"))
	}
	for controller, folder := range l.Group.Folders() {
		l.addMount(Mount{Source: folder, Target: filepath.Join(groups, controller), ReadOnly: true})
	}
}

// below returns the rest of a clean path that is a folder or lies in it.
func below(folder, path string) (rest string, ok bool) {
	if path == folder {
		return "", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

func pathOf(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
