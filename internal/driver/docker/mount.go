package docker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"

	"github.com/muster/muster/internal/model"
)

// mount gives the container its folders and volumes. Unless the plugin enables volumes, a job's own sources must lie in its allocation's folder.
func (p plan) mount() error {
	written := p.host.Binds
	p.host.Binds = nil
	for _, volume := range written {
		if err := p.mountVolume(volume); err != nil {
			return err
		}
	}
	for i := range p.host.Mounts {
		var err error
		switch m := &p.host.Mounts[i]; {
		case m.Type == mount.TypeBind:
			m.Source, err = p.source(m.Source, m.ReadOnly)
		case m.Type == mount.TypeVolume && !p.Plugin.Volumes.Enabled:
			err = p.forbidden("the engine's volumes, as at "+m.Target, "volumes.enabled")
		}
		if err != nil {
			return err
		}
	}
	for _, m := range p.task.Mounts {
		propagation := map[string]string{"host-to-task": "rslave", "bidirectional": "rshared"}[m.Propagation]
		if err := p.bindUnlessTaken(m.Source, m.Target, map[bool]string{true: "ro"}[m.ReadOnly], propagation, m.SELinuxLabel); err != nil {
			return err
		}
	}
	return p.mountFolders()
}

func (p plan) mountVolume(volume string) (err error) {
	source, rest, _ := strings.Cut(volume, ":")
	target, options, _ := strings.Cut(rest, ":")
	if p.config.VolumeDriver != "" && !filepath.IsAbs(source) { // the name of a volume
		if !p.Plugin.Volumes.Enabled {
			return p.forbidden(fmt.Sprintf("the volume_driver %q", p.config.VolumeDriver), "volumes.enabled")
		}
		return p.bind(source, target, options)
	}
	if root, err := os.OpenRoot(p.allocDir()); err == nil { // as Docker would, but where a symlink cannot mislead it
		_ = root.MkdirAll(p.fromAllocDir(source), 0o755) // fails if it is a file, or elsewhere
		_ = root.Close()
	}
	if source, err = p.source(source, slices.Contains(strings.Split(options, ","), "ro")); err != nil {
		return err
	}
	return p.bind(source, target, options, p.Plugin.Volumes.SELinuxLabel)
}

// mountFolders opens the task's folders to whichever user the image has. The allocation's own folder keeps the host's users out.
func (p plan) mountFolders() error {
	root, err := os.OpenRoot(p.allocDir())
	if err != nil {
		return err
	}
	defer root.Close()
	for name, mode := range map[string]fs.FileMode{
		"alloc": 0o777 | fs.ModeSticky, "alloc/data": 0o777, "alloc/tmp": 0o777 | fs.ModeSticky, "alloc/logs": 0o755,
		p.task.Name + "/local": 0o777, p.task.Name + "/secrets": 0o777,
	} {
		_ = root.Chmod(name, mode) // a task may have removed it
	}
	for _, name := range []string{"../alloc", "local", "secrets"} {
		source, relative, err := p.resolve(name)
		if err != nil {
			return err
		} else if relative != p.fromAllocDir(name) { // by an earlier run that had the folder above
			return fmt.Errorf("the task's folder %q has been replaced by a symlink", name)
		}
		if err := p.bindUnlessTaken(source, "/"+path.Base(name), p.Plugin.Volumes.SELinuxLabel); err != nil {
			return err
		}
	}
	return nil
}

func (p plan) bind(source, target string, options ...string) error {
	if strings.Contains(source+target, ":") { // the engine would divide it elsewhere than we checked
		return fmt.Errorf("cannot mount %s at %s, since a path has a colon", source, target)
	}
	if !path.IsAbs(target) {
		target = "/" + target
	}
	options = slices.Compact(slices.DeleteFunc(options, func(option string) bool { return option == "" }))
	p.host.Binds = append(p.host.Binds, strings.TrimSuffix(source+":"+target+":"+strings.Join(options, ","), ":"))
	return nil
}

// bindUnlessTaken leaves a target to what the config block mounts there.
func (p plan) bindUnlessTaken(source, target string, options ...string) error {
	if target = path.Join("/", target); slices.ContainsFunc(p.host.Binds, bindsAt(target)) ||
		slices.ContainsFunc(p.host.Mounts, func(m mount.Mount) bool { return path.Clean(m.Target) == target }) {
		return nil
	}
	return p.bind(source, target, options...)
}

func bindsAt(target string) func(bind string) bool {
	return func(bind string) bool { return path.Clean(strings.Split(bind, ":")[1]) == target }
}

func (p plan) allocDir() string { return filepath.Dir(p.task.Dir) }

// fromAllocDir gives a path that is absolute, or starts in the task's folder, as one that starts in the allocation's.
func (p plan) fromAllocDir(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.task.Dir, name)
	}
	relative, _ := filepath.Rel(p.allocDir(), name) // both are absolute
	return relative
}

// source is the path on the host of what a job asks to mount.
func (p plan) source(name string, readOnly bool) (string, error) {
	if p.Plugin.Volumes.Enabled && !filepath.IsLocal(p.fromAllocDir(name)) {
		return filepath.Join(p.allocDir(), p.fromAllocDir(name)), nil
	}
	source, relative, err := p.resolve(name)
	if err != nil || p.Plugin.Volumes.Enabled {
		return source, err
	}
	// The engine resolves the path again, and by then a running task could have put a symlink in it.
	// So none may write to another's folder, and what lies in a folder that another writes to is pinned.
	top, _, _ := strings.Cut(relative, "/")
	tasks := p.task.Alloc.TaskGroup().Tasks
	isOthers := top != p.task.Name && slices.ContainsFunc(tasks, func(t *model.Task) bool { return t.Name == top })
	switch {
	case !readOnly && top != p.task.Name && top != "alloc":
		return "", p.forbidden(fmt.Sprintf("writing to %q, which is in neither the task's folder nor the shared one", name), "volumes.enabled")
	case isOthers || top == "alloc" && len(tasks) > 1:
		if err := os.MkdirAll(string(p.folder), 0o700); err != nil {
			return "", err
		}
		return pin(source, p.folder.path(p.task.RunID+pinInfix+rand.Text()))
	}
	return source, nil
}

// resolve follows a path's symlinks, and requires that it ends in the allocation's folder.
func (p plan) resolve(name string) (final, relative string, _ error) {
	if relative = p.fromAllocDir(name); !filepath.IsLocal(relative) {
		return "", "", p.forbidden(fmt.Sprintf("%q, which is outside the allocation's folder", name), "volumes.enabled")
	}
	top, topErr := filepath.EvalSymlinks(p.allocDir())
	final, err := filepath.EvalSymlinks(filepath.Join(p.allocDir(), relative))
	if err = errors.Join(topErr, err); errors.Is(err, fs.ErrNotExist) {
		return "", "", fmt.Errorf("%q does not exist in the task's folder", name)
	} else if err != nil {
		return "", "", err
	}
	if relative, _ = filepath.Rel(top, final); !filepath.IsLocal(relative) {
		return "", "", fmt.Errorf("%q leads out of the allocation's folder by a symlink", name)
	}
	return final, relative, nil
}
