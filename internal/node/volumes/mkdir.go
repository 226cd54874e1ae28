package volumes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
)

// mkdir is the built-in plugin, whose volumes are folders in this one.
type mkdir string

func (mkdir) version() string { return "0.0.1" }

func (m mkdir) create(_ context.Context, volume, old *model.HostVolume) (warnings []string, _ error) {
	mode, errMode := parameter(volume, "mode", 8, 12, 0o700)
	uid, errUser := parameter(volume, "uid", 10, 31, -1)
	gid, errGroup := parameter(volume, "gid", 10, 31, -1)
	if err := errors.Join(errMode, errUser, errGroup); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(volume.Parameters)) {
		if name != "mode" && name != "uid" && name != "gid" {
			warnings = append(warnings, fmt.Sprintf("the mkdir plugin ignores the parameter %q: it takes mode, uid and gid", name))
		}
	}
	if volume.RequestedCapacityMinBytes+volume.RequestedCapacityMaxBytes > 0 {
		warnings = append(warnings, "the mkdir plugin ignores capacity_min and capacity_max: a folder has no size of its own")
	}
	path := filepath.Join(string(m), volume.ID.String())
	if old != nil { // its data stays where it is, even if host_volumes_dir has changed
		path = old.HostPath
	}
	volume.HostPath, volume.CapacityBytes = path, 0
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	switch err := os.Mkdir(path, 0o700); {
	case err != nil && !errors.Is(err, fs.ErrExist):
		return nil, err
	case err != nil && old != nil && maps.Equal(old.Parameters, volume.Parameters):
		return warnings, nil // a task may have given it another owner since, as databases do
	}
	err := errors.Join(os.Chown(path, uid, gid), unix.Chmod(path, uint32(mode)), atomicfile.SyncFolder(filepath.Dir(path)))
	if err != nil && old == nil {
		_ = os.Remove(path)
	}
	return warnings, err
}

func (mkdir) delete(_ context.Context, volume *model.HostVolume) error {
	if filepath.Base(volume.HostPath) != volume.ID.String() {
		return fmt.Errorf("%s is no folder that the mkdir plugin made", volume.HostPath)
	}
	return allocdir.Dir(volume.HostPath).Remove() // tasks leave it as they leave their own
}

func parameter(volume *model.HostVolume, name string, base, bits, absent int) (int, error) {
	text, ok := volume.Parameters[name]
	if !ok {
		return absent, nil
	}
	value, err := strconv.ParseUint(text, base, bits)
	if err != nil {
		return 0, fmt.Errorf("the mkdir plugin's parameter %s must be a number from 0 to %s, and is %q", name, strconv.FormatUint(1<<bits-1, base), text)
	}
	return int(value), nil
}
