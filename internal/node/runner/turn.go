package runner

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// In a rolling restart a task's hook holds a change back and asks for a turn. Once the servers give
// the allocation one, the hook makes the change and restarts the task, and the update block judges the result.

const rollEvent = "Rolling Restart"

// WantTurn says whether the task holds back a change.
func (s *Scope) WantTurn(wanted bool) {
	if now, _ := s.runner.look(); now.Tasks[s.i].WantsTurn == wanted {
		return
	}
	s.each(func(now *situation, i int) {
		t := &now.Tasks[i]
		if t.WantsTurn = wanted; wanted {
			note(t, rollEvent, "A template has changed. Keeping the old file until it is this allocation's turn")
		} else if t.Step != state.TurnDue {
			note(t, rollEvent, "The templates are as they were, so no restart is needed")
		}
	})
}

// HasTurn reports whether the task is to take its change now.
func (s *Scope) HasTurn() bool {
	now, _ := s.runner.look()
	return now.Tasks[s.i].Step == state.TurnDue
}

// TookTurn says that the task has started with its change, or is being restarted to.
func (s *Scope) TookTurn() {
	s.each(func(now *situation, i int) {
		if t := &now.Tasks[i]; t.Step == state.TurnDue {
			t.Step = state.TurnStopping
		}
	})
}

// Hasten ends the task's restart delay, if it is in one.
func (s *Scope) Hasten() { s.each(func(now *situation, i int) { now.Tasks[i].StartAt = 0 }) }

// HasRun reports whether the task has been started before, whether or not it runs now.
func (s *Scope) HasRun() bool {
	now, _ := s.runner.look()
	return now.Tasks[s.i].Run > 0 || now.running(s.i)
}

func (s *situation) inTurn() bool { return s.Turn.From != 0 && s.Turn.Health == model.HealthUnset }

// goesOn reports whether a task runs or will again.
func (s *situation) goesOn(i int) bool { return !s.dead(i) && s.stopCause(i) == nil }

func (s *situation) anyAt(step state.TurnStep) bool {
	return !s.none(func(i int) bool { return s.Tasks[i].Step == step && s.goesOn(i) })
}

// interrupted reports whether the turn has a task down, so that the group's checks say nothing of what is to come.
func (s *situation) interrupted() bool {
	return s.inTurn() && !s.none(func(i int) bool { return s.Tasks[i].Step != 0 && !s.up(i) })
}

// tendTurn follows every change of an allocation that has been admitted.
func (s *situation) tendTurn(now model.Instant) {
	if given := s.Alloc.Turn; given.Given != s.Turn.Given {
		s.Turn = state.Turn{Given: given.Given}
		if s.resetSteps(); given.Open {
			s.callTasks(now)
		}
	}
	if !s.inTurn() {
		return
	}
	for i := range s.Tasks {
		if t := &s.Tasks[i]; t.Step == state.TurnStopping && t.Restart == 0 {
			t.Step, s.Turn.From = state.TurnTaken, now // the time to stop does not count against it
		}
	}
	// A fix need not wait for the deadline. Only once, or templates that keep changing would keep the turn.
	if verdict, _ := s.turnProspect(); verdict == model.Unhealthy && !s.Turn.Retaken {
		s.Turn.Retaken = !s.none(func(i int) bool { return s.Tasks[i].WantsTurn && s.Tasks[i].Step != state.TurnDue })
		if s.Turn.Retaken {
			s.callTasks(now)
		}
	}
}

func (s *situation) callTasks(now model.Instant) {
	s.Turn.From = now
	for i := range s.Tasks {
		if s.Tasks[i].WantsTurn {
			s.Tasks[i].Step = state.TurnDue
		}
	}
}

func (s *situation) resetSteps() {
	for i := range s.Tasks {
		s.Tasks[i].Step = 0
	}
}

func (s *situation) turnTrial() (trial, bool) {
	update := s.Alloc.TaskGroup().Update
	if !s.inTurn() || update == nil {
		return trial{}, false
	}
	return s.trialBy(update.HealthRule(), s.Turn.From)
}

// turnProspect is prospect for the turn.
func (s *situation) turnProspect() (model.Health, model.Instant) {
	switch t, ok := s.turnTrial(); {
	case !ok || s.anyAt(state.TurnStopping):
		return model.HealthUnset, 0
	case s.anyAt(state.TurnDue):
		return model.Unhealthy, t.deadline()
	default:
		return s.outcome(t)
	}
}

// judgeTurn ends the turn, if it is time to.
func (s *situation) judgeTurn(now model.Instant) {
	verdict, at := s.turnProspect()
	if at == 0 || at > now {
		return
	}
	t, _ := s.turnTrial()
	for i := range s.Tasks {
		if verdict == model.Healthy && (s.main(i) || s.Tasks[i].Step != 0) {
			note(&s.Tasks[i], rollEvent, "Healthy with the changed templates")
		} else if why := s.blame(i, t, at == t.deadline()); why != "" {
			note(&s.Tasks[i], rollEvent, "Halted, and the other allocations keep their old files: "+why)
		}
	}
	s.Turn.Health = verdict
	s.resetSteps()
}
