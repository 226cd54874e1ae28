package runner

import (
	"fmt"

	"github.com/muster/muster/internal/model"
)

// healthRule returns the rule to judge by, if a verdict is wanted and can be given.
func (s *situation) healthRule() (model.HealthRule, bool) {
	if s.Health != model.HealthUnset || s.Halt != 0 || !s.Alloc.Live() || s.discarded || s.unconfirmed ||
		!s.none(func(i int) bool { return s.Tasks[i].Unseen }) {
		return model.HealthRule{}, false
	}
	rule, ok := s.Alloc.HealthRule()
	return model.HealthRule{MinTime: min(rule.MinTime, longest), Deadline: min(rule.Deadline, longest)}, ok
}

// wellAt is when a task will have run for long enough, or else false if it is not on its way there.
func (s *situation) wellAt(i int, rule model.HealthRule) (model.Instant, bool) {
	switch state := s.Tasks[i].State; {
	case s.poststop(i), s.dead(i) && s.finite(i) && !state.Failed:
		return 0, true
	case state.State == model.TaskRunning:
		return max(state.StartedAt, s.JudgedFrom).Add(rule.MinTime), true
	}
	return 0, false
}

// prospect is the verdict that comes if nothing changes, and when. That is 0 if none does.
func (s *situation) prospect() (model.Health, model.Instant) {
	rule, ok := s.healthRule()
	if !ok {
		return model.HealthUnset, 0
	}
	if !s.none(func(i int) bool { return s.Tasks[i].State.Failed || s.dead(i) && !s.finite(i) }) {
		return model.Unhealthy, 1 // long ago
	}
	if s.JudgedFrom == 0 {
		return model.HealthUnset, 0
	}
	healthy, deadline := s.JudgedFrom, s.JudgedFrom.Add(rule.Deadline)
	for i := range s.Tasks {
		at, well := s.wellAt(i, rule)
		if !well || at > deadline {
			return model.Unhealthy, deadline
		}
		healthy = max(healthy, at)
	}
	return model.Healthy, healthy
}

// judge settles the allocation's health, if it is time to.
func (s *situation) judge(now model.Instant) {
	verdict, at := s.prospect()
	if at == 0 || at > now {
		return
	}
	rule, _ := s.healthRule()
	if s.Health = verdict; verdict == model.Healthy || s.Alloc.Deployment.IsZero() {
		return
	}
	overdue := at == s.JudgedFrom.Add(rule.Deadline)
	for i := range s.Tasks {
		if why := s.blame(i, rule, overdue); why != "" {
			note(&s.Tasks[i], "Alloc Unhealthy", why, "message", why)
		}
	}
}

// blame says what a task has to do with its allocation being unhealthy, if anything.
func (s *situation) blame(i int, rule model.HealthRule, overdue bool) string {
	switch at, well := s.wellAt(i, rule); {
	case s.Tasks[i].State.Failed:
		return "Unhealthy because of failed task"
	case s.dead(i) && !s.finite(i):
		return "Unhealthy because of dead task"
	case overdue && !well:
		return fmt.Sprint("Task not running by healthy_deadline of ", rule.Deadline)
	case overdue && at > s.JudgedFrom.Add(rule.Deadline):
		return fmt.Sprintf("Task not running for min_healthy_time of %v by healthy_deadline of %v", rule.MinTime, rule.Deadline)
	}
	return ""
}
