package runner

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// healthRule returns the rule to judge by, if a verdict is wanted and can be given.
func (s *situation) healthRule() (model.HealthRule, bool) {
	if s.Health != model.HealthUnset || s.Halt != 0 || !s.Alloc.Live() || s.discarded || s.unconfirmed ||
		!s.none(func(i int) bool { return s.Tasks[i].Unseen }) {
		return model.HealthRule{}, false
	}
	rule, ok := s.Alloc.HealthRule()
	rule.MinTime, rule.Deadline = min(rule.MinTime, longest), min(rule.Deadline, longest)
	ok = ok && (!rule.Checks || !s.awaitsConsul())
	for _, check := range s.checks() {
		ok = ok && (!rule.Checks || !check.Unseen)
	}
	return rule, ok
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

// A wait is something about an owner's services that a healthy verdict has to wait for.
type wait struct {
	owner int
	until model.Instant // 0 if no end is in sight
	why   func() string
}

// waits yields what the rule asks of the services.
func (s *situation) waits(rule model.HealthRule) iter.Seq[wait] {
	return func(yield func(wait) bool) {
		if !rule.Checks {
			return
		}
		for owner := range s.unresolved {
			if !yield(wait{owner, 0, func() string { return "Services not registered" }}) {
				return
			}
		}
		for _, service := range s.Services {
			if why := cmp.Or(service.Fault, service.Refusal); why != "" && !yield(wait{s.ownerOf(&service), 0, func() string { return why }}) {
				return
			}
		}
		for service, check := range s.checks() {
			w := wait{owner: s.ownerOf(service), why: func() string { return complaint(service, check, rule) }}
			if check.WellSince != 0 {
				w.until = max(check.WellSince, s.JudgedFrom).Add(rule.MinTime)
			}
			if !check.State.Readiness && !yield(w) {
				return
			}
		}
	}
}

func complaint(service *state.Service, check *state.Check, rule model.HealthRule) string {
	which := fmt.Sprintf("Check %q of service %q", check.State.Name, service.Registration.Name)
	switch {
	case check.WellSince != 0:
		return fmt.Sprintf("%s not passing for min_healthy_time of %v by healthy_deadline of %v", which, rule.MinTime, rule.Deadline)
	case check.State.Pending():
		return fmt.Sprintf("%s has not passed by healthy_deadline of %v", which, rule.Deadline)
	}
	return fmt.Sprintf("%s is %s at healthy_deadline of %v: %s", which, check.State.Status, rule.Deadline, check.State.Output)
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
	for w := range s.waits(rule) {
		if w.until == 0 || w.until > deadline {
			return model.Unhealthy, deadline
		}
		healthy = max(healthy, w.until)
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
	for w := range s.waits(rule) {
		if overdue && s.answersFor(i, w.owner) && (w.until == 0 || w.until > s.JudgedFrom.Add(rule.Deadline)) {
			return w.why()
		}
	}
	return ""
}
