package node

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/logs"
)

// Browse opens a file or folder of an allocation, if users may read it.
func (n *Node) Browse(alloc model.ID, name string) (*os.File, error) {
	a, err := n.find(alloc)
	if err != nil {
		return nil, err
	}
	return a.Dir.Browse(name)
}

// A LogQuery selects part of a task's log.
type LogQuery struct {
	Alloc           model.ID
	Task, Stream    string // "stdout" or "stderr"
	Follow, FromEnd bool
	Offset          int64 // in bytes from the start, or back from the end
}

// Logs calls emit with each part of a task's log in order; the data is valid only
// during the call. With Follow it waits for the task to start, and returns when
// the task is dead and its log is drained, or else with the context's error.
func (n *Node) Logs(ctx context.Context, q LogQuery, emit func(file string, offset int64, data []byte) error) error {
	a, err := n.find(q.Alloc)
	if err != nil {
		return err
	}
	spec, state, changed := a.Task(q.Task)
	switch {
	case spec == nil:
		return model.Invalidf("unknown task name %q", q.Task)
	case q.Stream != "stdout" && q.Stream != "stderr":
		return model.Invalidf("the log type must be stdout or stderr, not %q", q.Stream)
	case q.Offset < 0:
		return model.Invalidf("the offset must not be negative")
	case spec.LogConfig.Disabled:
		return model.Invalidf("task %q has its logs disabled", q.Task)
	}
	await := func(written <-chan struct{}) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-n.ctx.Done():
			return errShuttingDown
		case <-changed:
		case <-written:
		}
		_, state, changed = a.Task(q.Task)
		return nil
	}
	for state.StartedAt == 0 && state.Restarts == 0 {
		if !q.Follow {
			return model.NotFoundf("task %q not started yet. No logs available", q.Task)
		}
		if state.State == model.TaskDead {
			return nil
		}
		if err := await(nil); err != nil {
			return err
		}
		q.Offset, q.FromEnd = 0, false // the log was empty when it was asked for
	}

	root, err := a.Dir.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return model.NotFoundf("allocation %s has no folder", q.Alloc.Short())
	} else if err != nil {
		return err
	}
	defer root.Close()
	series := allocdir.Log(q.Task, q.Stream)
	reader, err := logs.NewReader(root, series, q.Offset, q.FromEnd)
	if err != nil {
		return err
	}
	defer reader.Close()
	if !q.Follow || state.State == model.TaskDead {
		return reader.CatchUp(ctx, emit)
	}
	written, stop, err := n.watcher.Watch(a.Dir.Path(string(series)))
	if err != nil {
		return err
	}
	defer stop()
	for {
		// A task is dead only once its logs are in their files, so one more pass has them all.
		if err := reader.CatchUp(ctx, emit); err != nil || state.State == model.TaskDead {
			return err
		}
		if err := await(written); err != nil {
			return err
		}
	}
}
