package runner

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
)

var errUnwanted = errors.New("the task is to stop before it has started")

func (h *Host) runsImages(spec *model.Task) bool {
	_, ok := h.Drivers[spec.Driver].(driver.Imager)
	return ok
}

// launch has the driver start a run. A task that is to stop does not wait for its image.
func (t task) launch(ctx context.Context, spec *model.Task, described driver.Task) (driver.Run, error) {
	if !t.host.runsImages(spec) {
		return t.host.Drivers[spec.Driver].Start(ctx, described)
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	wg.Go(func() {
		for now, changed := t.look(); now.stopCause(t.i) == nil; now, changed = t.look() {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
		}
		cancel(errUnwanted)
	})
	run, err := t.host.Drivers[spec.Driver].Start(ctx, described)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return run, err
}
