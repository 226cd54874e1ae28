package driver

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/supervisor"
)

// Supervise has the supervisor start a task's process, with what the spec of every driver has in common.
func (t Task) Supervise(ctx context.Context, by *supervisor.Client, spec supervisor.Spec) (*supervisor.Run, error) {
	spec.User, spec.StopSignal, spec.Logs, spec.NetworkNamespace = t.User, t.StopSignal, t.Logs, t.Network.Path()
	run, err := by.Start(ctx, t.RunID, spec)
	if failure, ok := errors.AsType[*supervisor.StartError](err); ok && !failure.Permanent {
		err = Transient{Err: err}
	}
	return run, err
}
