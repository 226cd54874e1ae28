package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
)

// A source is where a container's image comes from.
type source struct {
	name   string
	always bool // fetch it even if the engine has the name
	// fetch gives the engine the image, and returns its name.
	fetch func(context.Context) (string, error)
}

func (d *Driver) sourceOf(task driver.Task, c *taskconfig.Config) source {
	switch reference := taskconfig.ParseReference(c.Image); {
	case reference.Archive != "":
		return source{always: true, fetch: func(ctx context.Context) (string, error) { return d.load(ctx, task, reference.Archive, "") }}
	case c.Load != "":
		name := reference.String()
		return source{name, c.ForcePull || reference.Version() == "latest", func(ctx context.Context) (string, error) {
			return d.load(ctx, task, filepath.Join("local", c.Load), name)
		}}
	}
	return d.pulled(c, cmp.Or(c.PullTimeout(), d.Plugin.ImagePullTimeout), task.Note)
}

// load reads an archive in the task's folder. If no name is wanted, it returns the one in there.
func (d *Driver) load(ctx context.Context, task driver.Task, path, wanted string) (string, error) {
	root, err := os.OpenRoot(filepath.Dir(task.Dir))
	if err != nil {
		return "", err
	}
	defer root.Close()
	archive, err := root.OpenFile(filepath.Join(task.Name, path), os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO
	if err != nil {
		return "", fmt.Errorf("cannot read the image in %s: %w", path, errors.Unwrap(err))
	}
	defer archive.Close()
	var loaded string
	if err = d.adopting(ctx, wanted, func() error { loaded, err = d.engine.Load(ctx, archive); return err }); err != nil {
		return "", explain("cannot load the image in "+path, err)
	}
	return cmp.Or(wanted, loaded), nil
}

// pulled is an image from a registry. One whose tag is latest is pulled at each start.
func (d *Driver) pulled(c *taskconfig.Config, timeout time.Duration, note func(string)) source {
	reference := taskconfig.ParseReference(c.Image)
	name := reference.String()
	// Podman's jobs name local images without a tag, and expect no pull.
	always := c.ForcePull || reference.Version() == "latest" && !d.isPodman()
	return source{name, always, func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took longer than the image_pull_timeout of %v", timeout))
		defer cancel()
		credentials, err := d.credentials(ctx, c, reference.Registry())
		if err != nil && !c.AuthSoftFail {
			return "", driver.Transient{Err: fmt.Errorf("cannot get credentials for the image %q: %w", c.Image, err)}
		}
		note("Downloading image")
		err = d.pull(ctx, request{reference, c.Platform(), credentials}, note)
		if c.AuthSoftFail && credentials != (engine.Credentials{}) && isDenied(err) {
			err = d.pull(ctx, request{reference: reference, platform: c.Platform()}, note)
		}
		return name, explainPull(c.Image, reference.Registry(), err)
	}}
}

// Engines pass on a registry's refusal as text alone.

func isDenied(err error) bool {
	return says(err, "unauthorized", "access denied", "denied:", "no basic auth credentials", "authentication required", "invalid username")
}

func isMissing(err error) bool {
	return says(err, "manifest unknown", "name unknown", ": not found", " not found:", "no matching manifest")
}

func isMalformed(err error) bool { return says(err, "invalid reference format") }

func says(err error, phrases ...string) bool {
	for _, phrase := range phrases {
		if err != nil && strings.Contains(strings.ToLower(err.Error()), phrase) {
			return true
		}
	}
	return false
}

func explainPull(image, registry string, err error) error {
	switch {
	case err == nil:
		return nil
	case isMalformed(err):
		return driver.BadConfig(fmt.Errorf("%q is not a valid name for an image", image))
	case says(err, "no matching manifest"):
		return fmt.Errorf("the image %q is not built for this node's platform", image)
	case isMissing(err):
		return fmt.Errorf("the image %q does not exist in %s", image, registry)
	case isDenied(err):
		return fmt.Errorf("the image %q does not exist, or %s wants other credentials for it", image, registry)
	}
	return driver.Transient{Err: fmt.Errorf("cannot pull the image %q: %w", image, err)}
}
