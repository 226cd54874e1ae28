package runner

import (
	"context"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// Restart restarts one task, or without a name those that are running. With all, the
// group starts over, so that finished tasks run again too. It costs no restart
// attempt, and returns once the old runs have ended.
func (r *Runner) Restart(ctx context.Context, name string, all bool) (err error) {
	stopping := map[int]uint64{} // the run of each task that is to end
	r.update(func(s *situation) {
		var tasks []int
		if tasks, err = s.restartable(name, all); err != nil {
			return
		}
		for _, i := range tasks {
			if s.running(i) {
				stopping[i] = s.Tasks[i].Run
			}
			s.restart(i, name != "", all)
		}
	})
	if err != nil {
		return err
	}
	for now, changed := r.look(); ; now, changed = r.look() {
		if now.none(func(i int) bool { run, ok := stopping[i]; return ok && run == now.Tasks[i].Run }) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

func (s *situation) restartable(name string, all bool) (tasks []int, _ error) {
	switch {
	case all && name != "":
		return nil, model.Invalidf("name one task or ask for all of them, not both")
	case s.none(func(i int) bool { return !s.dead(i) && !s.poststop(i) && s.stopCause(i) == nil }):
		return nil, model.Conflictf("restart of an alloc that should not run")
	case !all:
		return s.addressed(name)
	}
	for i := range s.Tasks {
		if !s.poststop(i) && s.Tasks[i].Run > 0 || s.running(i) {
			tasks = append(tasks, i)
		}
	}
	return tasks, nil
}

// addressed returns the task of that name, which has to be running, or without a name all that are.
func (s *situation) addressed(name string) (tasks []int, _ error) {
	if name != "" {
		switch i := s.find(func(i int) bool { return s.spec(i).Name == name }); {
		case i < 0:
			return nil, model.NotFoundf("Task not found: the allocation has no task %q", name)
		case !s.running(i):
			return nil, model.Conflictf("Task not running: %q is %s", name, s.Tasks[i].State.State)
		}
	}
	for i := range s.Tasks {
		if s.running(i) && (name == "" || s.spec(i).Name == name) {
			tasks = append(tasks, i)
		}
	}
	return tasks, nil
}

func (s *situation) restart(i int, named, all bool) {
	t, kind, reason := &s.Tasks[i], state.RestartAlone, "User requested running tasks to restart"
	if all {
		kind, reason = state.RestartWithGroup, "User requested all tasks to restart"
	} else if named {
		reason = "User requested task to restart"
	}
	note(t, "Restart Signaled", reason, "restart_reason", reason)
	switch {
	case s.running(i):
		if t.Restart = max(t.Restart, kind); t.SignalAt == 0 {
			s.scheduleSignal(i)
		}
	case s.dead(i):
		t.State.State, t.State.FinishedAt = model.TaskPending, 0
		noteRestart(t, "", 0)
		fallthrough
	default:
		t.State.StartedAt, t.StartAt = 0, 0
	}
}

// restartRunning restarts a task for a reason of the node's own, unless it is stopping anyway. A failure costs an attempt.
func (s *situation) restartRunning(i int, reason string, failure bool) {
	if t := &s.Tasks[i]; s.up(i) {
		note(t, "Restart Signaled", reason, "restart_reason", reason)
		t.Restart, t.Blamed = state.RestartAlone, failure
		s.scheduleSignal(i)
	}
}

// Signal sends a signal, such as SIGHUP, to one task, or without a name to those that are running.
func (r *Runner) Signal(ctx context.Context, name, signalName string) error {
	signal, ok := parseSignal(signalName)
	if !ok {
		return model.Invalidf("%.100q is not a signal, such as SIGHUP", signalName)
	}
	var tasks []int
	var now situation
	var err error
	r.update(func(s *situation) {
		tasks, err = s.addressed(name)
		for _, i := range tasks {
			note(&s.Tasks[i], "Signaling", "Task being sent a signal", "signal", signalName)
		}
		now = *s
	})
	if err == nil && len(tasks) == 0 {
		return model.Conflictf("Task not running: the allocation has no task that is")
	}
	for _, i := range tasks {
		if run := r.findRun(ctx, now, i); run != nil {
			run.Signal(signal)
		}
	}
	return err
}

// parseSignal takes a name in any case, with or without SIG.
func parseSignal(name string) (syscall.Signal, bool) {
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	return signal, signal != 0
}
