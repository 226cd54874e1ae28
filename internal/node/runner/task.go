package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// A RunID names one start of a task. It follows from the record, so an agent
// that crashed before it could note a start finds the run and does not repeat it.
type RunID struct {
	Alloc  model.ID
	Task   int
	Number uint64
}

func (id RunID) String() string { return fmt.Sprintf("%s.%d.%d", id.Alloc, id.Task, id.Number) }

// ParseRunID reads what String wrote.
func ParseRunID(text string) (id RunID, err error) {
	alloc, rest, _ := strings.Cut(text, ".")
	if id.Alloc, err = model.ParseID(alloc); err == nil {
		_, err = fmt.Sscanf(rest, "%d.%d", &id.Task, &id.Number)
	}
	return id, err
}

// A task is a runner's task at one place in the record.
type task struct {
	*Runner
	i int
}

func (t task) edit(edit func(s *situation, own *state.Task)) *state.Commit {
	return t.update(func(s *situation) { edit(s, &s.Tasks[t.i]) })
}

// live runs the task as often as it should be run.
func (t task) live(ctx context.Context) {
	var ended []driver.Run // which the driver has to remember until we do
	defer t.closeScope(t.i)
	for ctx.Err() == nil {
		now, changed := t.look()
		if now.finished() {
			return
		}
		if now.dead(t.i) { // until the group starts over
			t.closeScope(t.i)
			select {
			case <-ctx.Done():
			case <-changed:
			}
			continue
		}
		run := t.obtain(ctx, now)
		if run == nil || !t.watch(ctx, run) {
			continue
		}
		ended = append(ended, run)
		if t.update(func(s *situation) { s.end(t.i, run.Exit()) }).Wait() == nil {
			for _, run := range ended {
				run.Release()
			}
			ended = nil
		}
	}
}

// findRun returns a task's present run, or nil.
func (r *Runner) findRun(ctx context.Context, now situation, i int) driver.Run {
	if d := r.host.Drivers[now.spec(i).Driver]; d != nil {
		return d.Find(ctx, RunID{r.ID, i, now.Tasks[i].Run}.String())
	}
	return nil
}

// obtain finds or starts the present run. If it returns nil, the record says why.
func (t task) obtain(ctx context.Context, now situation) driver.Run {
	own, run := now.Tasks[t.i], t.findRun(ctx, now, t.i)
	switch {
	case ctx.Err() != nil:
		return nil
	case own.State.State == model.TaskRunning:
		if run == nil {
			exit := driver.Exit{Time: time.Now(), Unknown: true, Interrupted: now.rebooted}
			t.update(func(s *situation) { s.end(t.i, exit) })
		} else if !now.rebooted { // or its hooks have all to do again, before its next start
			t.scope(ctx, t.i)
		}
		return run
	case run == nil && t.awaitStart(ctx):
		run = t.start(ctx)
	}
	if run != nil {
		t.edit(func(_ *situation, own *state.Task) {
			own.State.State, own.State.StartedAt = model.TaskRunning, model.At(run.Started())
			note(own, "Started", "Task started by client")
			backdate(own, run.Started())
		})
		t.scope(ctx, t.i) // an earlier agent may have started it
	}
	return run
}

// awaitStart reports whether the task should start now. If it never should, it is made dead.
func (t task) awaitStart(ctx context.Context) bool {
	for {
		now, changed := t.look()
		if why := now.stopCause(t.i); why != nil {
			t.edit(func(_ *situation, own *state.Task) {
				why.note(own)
				die(own)
			})
			return false
		}
		var due <-chan time.Time
		if now.mayStart(t.i) {
			if due = after(now.Tasks[t.i].StartAt); due == nil {
				return ctx.Err() == nil
			}
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		case <-due:
		}
	}
}

// watch stops the run when it should be stopped, and reports whether it ended before the context.
func (t task) watch(ctx context.Context, run driver.Run) bool {
	if !isDone(run) {
		t.change(func(s *situation) { s.Tasks[t.i].Unseen = false })
	}
	var limited *model.Task
	for signalled := false; ; {
		now, changed := t.look()
		spec, signalAt := now.spec(t.i), now.Tasks[t.i].SignalAt
		if spec != limited {
			limited = spec
			run.LimitLogs(t.host.logLimits(now.Alloc.Job.Type, spec))
		}
		var due <-chan time.Time
		switch why := now.stopCause(t.i); {
		case signalled:
		case signalAt != 0:
			if due = after(signalAt); due == nil {
				_ = t.Stored()                // or after a crash the exit would look like the task's own
				signal, _ := killSignal(spec) // a bad one that came by an update gives the default
				if spec.KillSignal == "" && t.host.runsImages(spec) {
					signal = 0
				}
				run.Stop(signal, time.Now().Add(t.host.killTimeout(spec)))
				signalled = true
			}
		case why != nil && now.hasTurn(t.i):
			if due = after(now.StopAt); due == nil && !isDone(run) {
				t.update(func(s *situation) { t.beginStop(s, why) })
			}
		}
		select {
		case <-ctx.Done():
			return false
		case <-run.Done():
			return true
		case <-changed:
		case <-due:
		}
	}
}

func (t task) beginStop(s *situation, why *cause) {
	own := &s.Tasks[t.i]
	why.note(own)
	timeout := t.host.killTimeout(s.spec(t.i)).String()
	note(own, "Killing", "Sent interrupt. Waiting "+timeout+" before force killing", "kill_timeout", timeout)
	s.scheduleSignal(t.i)
}

// after returns a channel that fires at an instant, or nil if that has passed.
func after(instant model.Instant) <-chan time.Time {
	if wait := instant.Sub(model.Now()); wait > 0 {
		return time.After(wait)
	}
	return nil
}

func isDone(run driver.Run) bool {
	select {
	case <-run.Done():
		return true
	default:
		return false
	}
}
