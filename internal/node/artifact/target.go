package artifact

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A target is where one artifact goes. It is the only part that writes in a task's folder.
type target struct {
	root   *os.Root
	name   string              // the destination, in the root
	owner  *syscall.Credential // nil for the agent's user
	limits *Settings

	subdir  string // a pattern until an entry has matched it
	matched string
	entries int
	placed  int
	size    uint64
	links   []entry // symlinks come last, so that no entry is written through one
}

// receive places entries below the destination, or if there is to be only one, at it.
func (t *target) receive(ctx context.Context, single bool, entries walk) error {
	err := entries(func(e entry) error {
		if t.entries++; t.limits.MaxFiles > 0 && t.entries > t.limits.MaxFiles {
			return refusef("it has more files than this node's limit of %d", t.limits.MaxFiles)
		}
		if len(e.name) > maxName || len(e.link) > maxName {
			return refusef("its entry %.100q has a path of more than %d bytes", e.name, maxName)
		}
		name, wanted, err := t.rename(e.name)
		switch {
		case err != nil || !wanted || single && e.mode.IsDir():
			return cmp.Or(err, ctx.Err())
		case single && (t.placed > 0 || !e.mode.IsRegular()):
			return refusal(`it is more than one plain file, so its mode cannot be "file"`)
		case single:
			name = t.name
		}
		t.placed++
		e.name = name
		return cmp.Or(ctx.Err(), t.place(ctx, e))
	})
	switch {
	case err != nil:
		return err
	case t.placed == 0 && t.subdir != "":
		return refusef("it has no folder %s", t.subdir)
	case t.placed == 0:
		return refusal("it has no files")
	}
	return t.link()
}

// rename gives an entry's name in the root, if it is in the folder that is wanted.
func (t *target) rename(name string) (_ string, wanted bool, _ error) {
	if name = path.Clean(strings.TrimLeft(name, "/")); !filepath.IsLocal(name) {
		return "", false, refusef("its entry %.200q leads outside the destination", name)
	}
	if pattern := path.Clean(t.subdir); pattern != "." {
		parts, depth := strings.Split(name, "/"), strings.Count(pattern, "/")+1
		if len(parts) < depth {
			return "", false, nil
		}
		folder := path.Join(parts[:depth]...)
		if ok, _ := path.Match(pattern, folder); !ok {
			return "", false, nil
		}
		if t.matched = cmp.Or(t.matched, folder); t.matched != folder {
			return "", false, refusef("both %.200q and %.200q match %s", t.matched, folder, t.subdir)
		}
		name = path.Join(parts[depth:]...)
	}
	return path.Join(t.name, name), true, nil
}

func (t *target) place(ctx context.Context, e entry) error {
	if e.mode.IsDir() {
		return t.makeFolder(e.name, e.mode.Perm()|0o700)
	}
	if err := t.makeFolder(path.Dir(e.name), 0o755); err != nil {
		return err
	}
	if info, err := t.root.Lstat(e.name); err == nil && info.IsDir() {
		return refusef("%.200q is a folder, where a file is to go", e.name)
	} else if err == nil { // never written into, since it may be a link to something else
		if err := t.root.Remove(e.name); err != nil {
			return err
		}
	}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		t.links = append(t.links, entry{name: e.name, link: e.link})
		return nil
	case !e.mode.IsRegular():
		return refusef("its entry %.200q is a device, a pipe or a socket", e.name)
	case e.body != nil:
		return t.write(ctx, e)
	}
	original, wanted, err := t.rename(e.link)
	if err != nil {
		return err
	}
	if info, err := t.root.Lstat(original); !wanted || err != nil || !info.Mode().IsRegular() {
		return refusef("its entry %.200q is a hard link to something other than one of its files", e.name)
	}
	return t.root.Link(original, e.name)
}

// write drops the setuid and setgid bits.
func (t *target) write(ctx context.Context, e entry) error {
	file, err := t.root.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	t.size, err = copyAtMost(ctx, file, e.body, t.limits.MaxUnpackedSize, t.size)
	if err == nil && t.owner != nil {
		err = file.Chown(int(t.owner.Uid), int(t.owner.Gid))
	}
	if err = cmp.Or(err, file.Chmod(e.mode.Perm()), file.Close()); err != nil {
		_ = t.root.Remove(e.name)
		return err
	}
	return t.root.Chtimes(e.name, time.Time{}, e.modified)
}

// makeFolder leaves one that exists as it is.
func (t *target) makeFolder(name string, mode fs.FileMode) error {
	if _, err := t.root.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.makeFolder(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := t.root.Mkdir(name, 0o700); errors.Is(err, fs.ErrExist) { // another task has made it, in the shared folder
		return nil
	} else if err != nil {
		return err
	}
	return cmp.Or(t.root.Chmod(name, mode), t.own(name))
}

func (t *target) own(name string) error {
	if t.owner == nil {
		return nil
	}
	return t.root.Lchown(name, int(t.owner.Uid), int(t.owner.Gid))
}

// link makes the symlinks, and leaves none if one leads out. The node would not
// follow it, but a container engine that was asked to mount it would.
func (t *target) link() (err error) {
	outside := func(e entry) error { return refusef("its symlink %.200q leads outside the task's folder", e.name) }
	for _, e := range t.links {
		if path.IsAbs(e.link) || !filepath.IsLocal(path.Join(path.Dir(e.name), e.link)) {
			return outside(e)
		} else if info, err := t.root.Lstat(e.name); err == nil && info.IsDir() {
			return refusef("its symlink %.200q is also a folder of its other entries", e.name)
		}
	}
	for _, e := range t.links {
		if err == nil {
			_ = t.root.Remove(e.name) // an archive may have a name twice
			err = cmp.Or(t.root.Symlink(e.link, e.name), t.own(e.name))
		}
	}
	// Links that each stay inside can still lead out together.
	for _, e := range t.links {
		if _, failure := t.root.Stat(e.name); err == nil && failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = outside(e)
		}
	}
	for _, e := range t.links {
		if err != nil {
			_ = t.root.Remove(e.name)
		}
	}
	return err
}
