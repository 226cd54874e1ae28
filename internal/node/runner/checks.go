package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
)

// A probing is one stretch of a check's life, from a reset to the next.
type probing struct {
	key   string
	began model.Instant
}

func probingOf(check *state.Check) probing { return probing{check.State.Key, check.Began} }

// monitor returns the monitors that a situation calls for, and stops the other running ones.
func (r *Runner) monitor(ctx context.Context, now situation, running map[probing]*checks.Monitor) (wanted map[probing]*checks.Monitor) {
	for service, check := range now.checks() {
		if check.Began == 0 || services.ProbedByConsul(service, check) {
			continue
		}
		if wanted == nil {
			wanted = map[probing]*checks.Monitor{}
		}
		p := probingOf(check)
		if wanted[p] = running[p]; wanted[p] == nil && r.mayProbe(check) {
			wanted[p] = services.Monitor(ctx, service.Registration.Provider, check, r.Exec, func(result checks.Result) { r.observe(p, result) })
		}
	}
	for p, monitor := range running {
		if monitor != nil && wanted[p] == nil {
			monitor.Stop()
		}
	}
	return wanted
}

// mayProbe holds back the script of a restarted agent until its task has its environment again.
func (r *Runner) mayProbe(check *state.Check) bool {
	if !check.Unseen || check.Address != "" {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.now.find(func(i int) bool { return r.now.spec(i).Name == check.Definition.TaskName })
	return i < 0 || !r.now.running(i) || r.scopes[i] != nil && r.scopes[i].settled()
}

func (r *Runner) observe(p probing, result checks.Result) {
	r.update(func(s *situation) {
		for _, check := range s.checks() {
			if probingOf(check) == p {
				services.Observe(check, result, model.Now())
			}
		}
	})
}

// restartedBy reports whether a check's check_restart is for a task: the one that it names, or else all that keep running.
func (s *situation) restartedBy(check *state.Check, i int) bool {
	if name := check.Definition.TaskName; name != "" {
		return s.spec(i).Name == name
	}
	return s.main(i) || s.sidecar(i)
}

// checkRestartAt is when a check will have failed as often as its check_restart allows, or 0 if it is not on its way there.
func (s *situation) checkRestartAt(check *state.Check) model.Instant {
	if check.IllSince == 0 || check.Unseen {
		return 0
	}
	var started model.Instant
	for i := range s.Tasks {
		switch {
		case !s.restartedBy(check, i) || s.dead(i):
		case !s.up(i):
			return 0
		default:
			started = max(started, s.Tasks[i].State.StartedAt, check.Began)
		}
	}
	if started == 0 {
		return 0
	}
	rule, interval := check.Definition.CheckRestart, check.Definition.Interval
	more := time.Duration(min(int64(rule.Limit-1), int64(longest/interval))) * interval
	return max(check.IllSince, started.Add(min(*rule.Grace, longest))).Add(more)
}

func (s *situation) nextCheckRestart() (at model.Instant) {
	for _, check := range s.checks() {
		at = earliest(at, s.checkRestartAt(check))
	}
	return at
}

// restartIll restarts, at the cost of an attempt, the tasks whose checks have failed for too long.
func (s *situation) restartIll(now model.Instant) {
	for _, check := range s.checks() {
		if at := s.checkRestartAt(check); at == 0 || at > now {
			continue
		}
		for i := range s.Tasks {
			if s.restartedBy(check, i) {
				s.restartRunning(i, fmt.Sprintf("healthcheck: check %q unhealthy", check.State.Name), true)
			}
		}
		services.Reset(check, now)
	}
}
