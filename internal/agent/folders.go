package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/config"
)

// claimFolders makes the agent's folders, and keeps any other agent out of them.
func (a *Agent) claimFolders() error {
	cfg := a.config
	if cfg.DataDir == "" && cfg.DevMode {
		dir, err := os.MkdirTemp("", "muster-dev-")
		if err != nil {
			return err
		}
		a.undo = append(a.undo, func() error { return removeAll(dir) })
		if err := os.Chmod(dir, 0o711); err != nil { // tasks may run as other users
			return err
		}
		cfg.UseDataDir(dir)
	}
	if err := refuseOthersFolders(cfg); err != nil {
		return err
	}
	var claimed []fs.FileInfo
	for _, folder := range []struct {
		used bool
		path string
		mode fs.FileMode
	}{
		{cfg.DataDir != "", cfg.DataDir, 0o711},
		{cfg.Server.Enabled, cfg.Server.DataDir, 0o700},
		{cfg.Client.Enabled, cfg.Client.StateDir, 0o700},
		{cfg.Client.Enabled, cfg.Client.AllocDir, 0o711},
	} {
		if !folder.used {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(folder.path), 0o711), os.MkdirAll(folder.path, folder.mode)); err != nil {
			return err
		}
		if err := a.lock(folder.path, &claimed); err != nil {
			return err
		}
	}
	return nil
}

// refuseOthersFolders knows Nomad's and Consul's folders by a file that only they make. An agent that started
// in one would seem to have lost all that was there, and would share the folders of tasks that may still run.
func refuseOthersFolders(cfg *config.Agent) error {
	for _, other := range []struct {
		used               bool
		folder, file, kind string
	}{
		{cfg.DataDir != "", cfg.DataDir, "serf/local.snapshot", "Consul agent"},
		{cfg.Client.Enabled, cfg.Client.StateDir, "state.db", "Nomad client"},
	} {
		if _, err := os.Stat(filepath.Join(other.folder, other.file)); other.used && err == nil {
			return fmt.Errorf("%s holds the state of a %s, which muster cannot read: give muster a data_dir of its own", other.folder, other.kind)
		}
	}
	return nil
}

// lock holds a folder until Close. The kernel lets go if the agent dies.
func (a *Agent) lock(path string, claimed *[]fs.FileInfo) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	a.undo = append(a.undo, folder.Close)
	info, err := folder.Stat()
	if err != nil || slices.ContainsFunc(*claimed, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return err
	}
	*claimed = append(*claimed, info)
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("the data folder %s is in use by another agent", path)
	}
	return err
}

// removeAll also removes what a task has made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // what matters is reported below
		}
		return nil
	})
	return os.RemoveAll(dir)
}
