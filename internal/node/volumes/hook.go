package volumes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
)

// Hook turns a task's volume_mount blocks into its driver's mounts.
func (s *Set) Hook(drivers map[string]driver.Driver) runner.Hook {
	return func(ctx context.Context, scope *runner.Scope) error {
		task := scope.Task()
		if len(task.VolumeMounts) == 0 {
			return nil
		}
		if _, isolates := drivers[task.Driver].(driver.Isolator); !isolates {
			return fmt.Errorf("the task has a volume_mount, and its driver %q cannot mount", task.Driver)
		}
		env, err := scope.Env()
		if err != nil {
			return err
		}
		var mounts []driver.Mount
		for _, block := range task.VolumeMounts {
			mount, err := s.source(ctx, scope.Alloc(), block.Volume)
			if err != nil {
				return fmt.Errorf("cannot mount the volume %q: %w", block.Volume, err)
			}
			if mount.Target = path.Join("/", env.Text(block.Destination)); mount.Target == "/" {
				return fmt.Errorf("cannot mount the volume %q: its destination %q is the task's root", block.Volume, block.Destination)
			}
			mount.ReadOnly, mount.Propagation, mount.SELinuxLabel = mount.ReadOnly || block.ReadOnly, block.PropagationMode, block.SELinuxLabel
			mounts = append(mounts, mount)
		}
		scope.Shape(func(t *driver.Task) { t.Mounts = append(t.Mounts, mounts...) })
		return nil
	}
}

// source returns the host's side of a mount of one of the group's volumes.
func (s *Set) source(ctx context.Context, alloc *model.Alloc, request string) (driver.Mount, error) {
	i := slices.IndexFunc(alloc.Volumes, func(use model.VolumeUse) bool { return use.Request == request })
	if i < 0 {
		return driver.Mount{}, errors.New("the allocation was placed without it")
	}
	volume, err := s.locate(ctx, alloc.Volumes[i])
	if err == nil { // or a container's engine would make an empty folder in its place
		_, err = os.Stat(volume.Path)
	}
	return driver.Mount{Source: volume.Path, ReadOnly: volume.ReadOnly || !alloc.Volumes[i].Writes}, err
}
