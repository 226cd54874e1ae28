package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/retry"
)

// Start fetches the image if need be, and starts a container. The context's end abandons only the fetching.
func (d *Driver) Start(ctx context.Context, task driver.Task) (driver.Run, error) {
	c, err := taskconfig.Parse(d.Name, task.Config)
	if err != nil {
		return nil, err
	}
	spec, err := d.plan(ctx, task, c)
	if err != nil {
		d.folder.forget(task.RunID)
		return nil, err
	}
	r := d.newRun(task.RunID, record{Format: format, Boot: d.Boot, Terminal: c.TTY, IPv6: c.AdvertiseIPv6Address})
	if !d.Plugin.DisableLogCollection {
		r.record.Logs = task.Logs
	}
	r.record.Container, err = d.create(ctx, containerName(task.Name, task), spec, d.sourceOf(task, c), cmp.Or(c.ContainerExistsAttempts, d.Plugin.ContainerExistsAttempts))
	if err == nil {
		err = r.start()
	}
	if err != nil {
		r.discard()
		return nil, err
	}
	return r, nil
}

// containerName is Nomad's, less what an engine does not take in a name.
func containerName(name string, task driver.Task) string {
	return strings.TrimLeft(strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, name)+"-"+task.Alloc.ID.String(), "._-")
}

// create makes a container, in place of any of the node's that has its name. It tries before it fetches,
// which spares a call, and copes with an image that is removed at any moment.
func (d *Driver) create(ctx context.Context, name string, spec *engine.Spec, image source, attempts int) (id string, err error) {
	spec.Image = image.name
	for fetch, fetches, conflicts := image.always, 0, 0; ; {
		if fetch {
			if spec.Image, err = image.fetch(ctx); err != nil {
				return "", err
			}
			fetches++
		}
		id, err = d.engine.Create(d.ctx, name, spec)
		switch fetch = engine.Status(err) == http.StatusNotFound && strings.Contains(strings.ToLower(err.Error()), "image"); {
		case err == nil:
			return id, nil
		case fetch && fetches < 2:
		case strings.Contains(err.Error(), "already in use") && conflicts < attempts: // Podman gives no status for it
			if old, err := d.engine.Inspect(d.ctx, name); err == nil && d.owns(old.Config.Labels) {
				_ = d.engine.Remove(d.ctx, old.ID) // it may be on its way out already
			}
			retry.Sleep(ctx, time.Duration(conflicts*conflicts)*100*time.Millisecond)
			conflicts++
		default:
			return "", explain("cannot create the container", err)
		}
	}
}

// explain words an engine's error, and marks it as transient unless the request was at fault.
func explain(what string, err error) error {
	text := err.Error()
	if _, cause, ok := strings.Cut(text, "unable to start container process: "); ok { // after each layer's own preamble
		text = strings.TrimSuffix(cause, ": unknown")
	}
	explained := fmt.Errorf("%s: %s", what, text)
	if engine.Status(err) == http.StatusBadRequest || errors.Is(err, context.Canceled) {
		return explained
	}
	return driver.Transient{Err: explained}
}
