package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// keepTime makes the changes that come of time passing, and keeps up the services and their checks, until every task is dead.
func (r *Runner) keepTime(ctx context.Context) {
	var monitors map[probing]*checks.Monitor
	defer func() { r.monitor(ctx, situation{}, monitors) }()
	for now, changed := r.look(); !now.finished() && ctx.Err() == nil; now, changed = r.look() {
		r.resolveServices(now)
		monitors = r.monitor(ctx, now, monitors)
		_, verdictAt := now.prospect()
		_, turnEndsAt := now.turnProspect()
		_, haltAt := now.nextHalt(r.host.InTouchUntil)
		var due <-chan time.Time
		if at := earliest(earliest(verdictAt, turnEndsAt), earliest(haltAt, now.nextCheckRestart())); at != 0 {
			if due = after(at); due == nil {
				r.update(func(s *situation) {
					if halt, at := s.nextHalt(r.host.InTouchUntil); at != 0 && at <= model.Now() {
						s.Halt = halt
					}
					s.restartIll(model.Now())
				})
				continue
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-due:
		}
	}
}

// startClocks notes when the time limits begin, as waiting for room counts against none of them.
func (s *situation) startClocks() {
	if now := model.Now(); s.admitted {
		s.AdmittedAt, s.JudgedFrom = cmp.Or(s.AdmittedAt, now), cmp.Or(s.JudgedFrom, now)
		s.tendTurn(now)
	}
}

// earliest returns the first of two instants, where 0 is never.
func earliest(a, b model.Instant) model.Instant {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// nextHalt is the reason for which the node will stop the allocation if nothing changes, and when. That is 0 if it will not.
func (s *situation) nextHalt(inTouchUntil func() model.Instant) (state.Halt, model.Instant) {
	if s.Halt != 0 {
		return 0, 0
	}
	var expires, cutOff model.Instant
	group := s.Alloc.TaskGroup()
	if limit := group.MaxRunDuration; limit != nil && s.AdmittedAt != 0 {
		expires = s.AdmittedAt.Add(min(*limit, longest))
	}
	if d := group.Disconnect; d != nil && d.StopOnClientAfter != nil && *d.StopOnClientAfter > 0 && s.Alloc.Live() {
		cutOff = inTouchUntil().Add(min(*d.StopOnClientAfter, longest))
	}
	if earliest(expires, cutOff) == expires {
		return state.Expired, expires
	}
	return state.CutOff, cutOff
}

// longest keeps a job's durations from overflowing an instant.
const longest = 100 * 365 * 24 * time.Hour

// haltCause returns why the node itself stops a task, or nil.
func (s *situation) haltCause(i int) *cause {
	switch {
	case s.Halt == state.Expired:
		return &cause{event: "Max Run Duration Exceeded", message: "The allocation exceeded its max_run_duration"}
	case s.Halt == state.CutOff && !s.poststop(i):
		// Work that was cut short must not pass for complete with servers that never missed the node.
		const message = "No server has answered for the time in stop_on_client_after"
		return &cause{event: "Disconnected", message: message, fails: s.Alloc.Job.Type.Finite()}
	}
	return nil
}
