package runner

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// end records a run's exit, and decides whether another follows.
func (s *situation) end(i int, exit driver.Exit) {
	t := &s.Tasks[i]
	t.Run++
	t.State.State, t.Unseen = model.TaskPending, false
	noteExit(t, exit)
	restart, blamed, why := t.Restart, t.Blamed, s.stopCause(i)
	t.Restart, t.Blamed = 0, false
	switch {
	case restart == state.RestartAlone && blamed && why == nil:
		t.SignalAt = 0
		s.retry(i)
	case restart != 0 && why == nil:
		if t.SignalAt = 0; restart == state.RestartWithGroup {
			t.State.StartedAt = 0
		}
		noteRestart(t, "", 0)
	case t.SignalAt != 0:
		t.State.Failed = t.State.Failed || why.fails
		note(t, "Killed", "Task successfully killed")
		die(t)
	case exit.Interrupted: // no fault of the task's, so it costs no attempt
		t.State.StartedAt = 0 // and those that follow it wait for it again
		noteRestart(t, "The node restarted", 0)
	case exit.Unknown && s.finite(i):
		giveUp(t, "The task may have finished its work, so it is left to the job's reschedule policy")
	case exit.Code == 0 && s.finite(i):
		die(t)
	case why != nil:
		t.State.Failed = why.fails
		die(t)
	default:
		s.retry(i)
	}
}

// failStart records a driver's failure to start a run.
func (s *situation) failStart(i int, err error) {
	t := &s.Tasks[i]
	if errors.As(err, new(driver.ConfigError)) {
		note(t, "Failed Validation", err.Error(), "validation_error", err.Error())
	} else {
		note(t, "Driver Failure", err.Error(), "driver_error", err.Error())
	}
	if driver.IsTransient(err) {
		s.retry(i)
	} else {
		giveUp(t, "Error was unrecoverable")
	}
}

func (s *situation) retry(i int) {
	t := &s.Tasks[i]
	if delay, reason, ok := nextRestart(t, s.spec(i).RestartPolicy, model.Now(), rand.Float64()); ok {
		noteRestart(t, reason, delay)
	} else {
		giveUp(t, reason)
	}
}

// nextRestart counts an attempt against a policy. An interval begins with the
// first start, and again with the first failure after it is over. Luck, from 0
// to 1, adds up to a quarter to the delay, so that a fleet does not restart in step.
func nextRestart(t *state.Task, policy model.RestartPolicy, now model.Instant, luck float64) (delay time.Duration, reason string, ok bool) {
	if t.Window == 0 {
		t.Window = t.State.StartedAt
	}
	if t.Window == 0 || now.Sub(t.Window) >= policy.Interval {
		t.Window, t.Attempts = now, 0
	}
	t.Attempts++
	switch {
	case t.Attempts <= policy.Attempts:
		return policy.Delay + time.Duration(luck*float64(policy.Delay)/4), "Restart within policy", true
	case policy.Mode == "delay":
		return policy.Interval - now.Sub(t.Window), "Exceeded allowed attempts, applying a delay", true
	case policy.Attempts <= 0:
		return 0, "Policy allows no restarts", false
	}
	return 0, fmt.Sprintf("Exceeded allowed attempts %d in interval %v and mode is %q", policy.Attempts, policy.Interval, policy.Mode), false
}

func noteRestart(t *state.Task, reason string, delay time.Duration) {
	now := model.Now()
	t.StartAt, t.State.LastRestart = now.Add(delay), now
	t.State.Restarts++
	note(t, "Restarting", "Task restarting in "+delay.String(),
		"restart_reason", reason, "start_delay", strconv.FormatInt(int64(delay), 10))
}

func giveUp(t *state.Task, reason string) {
	note(t, "Not Restarting", reason, "restart_reason", reason, "fails_task", "true")
	t.State.Failed = true
	die(t)
}

func failSetup(t *state.Task, err error) {
	note(t, "Setup Failure", err.Error(), "setup_error", err.Error(), "fails_task", "true")
	t.State.Failed = true
	die(t)
}

func die(t *state.Task) { t.State.State, t.State.FinishedAt = model.TaskDead, model.Now() }
