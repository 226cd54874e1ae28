package runner

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// A trial is a rule, and when its times count from.
type trial struct {
	model.HealthRule
	from model.Instant
}

func (t trial) deadline() model.Instant { return t.from.Add(t.Deadline) }

// firstTrial returns that of the allocation's start or deployment, if a verdict is wanted and can be given.
func (s *situation) firstTrial() (trial, bool) {
	rule, ok := s.Alloc.HealthRule()
	if !ok || s.Health != model.HealthUnset {
		return trial{}, false
	}
	return s.trialBy(rule, s.JudgedFrom)
}

// trialBy returns a trial, and whether a verdict can be given now.
func (s *situation) trialBy(rule model.HealthRule, from model.Instant) (trial, bool) {
	if s.Halt != 0 || !s.Alloc.Live() || s.discarded || s.unconfirmed ||
		!s.none(func(i int) bool { return s.Tasks[i].Unseen }) {
		return trial{}, false
	}
	rule.MinTime, rule.Deadline = min(rule.MinTime, longest), min(rule.Deadline, longest)
	ok := !rule.Checks || !s.awaitsConsul()
	for _, check := range s.checks() {
		ok = ok && (!rule.Checks || !check.Unseen)
	}
	return trial{rule, from}, ok
}

// wellAt is when a task will have run for long enough, or else false if it is not on its way there.
func (s *situation) wellAt(i int, rule trial) (model.Instant, bool) {
	switch state := s.Tasks[i].State; {
	case s.poststop(i), s.dead(i) && s.finite(i) && !state.Failed:
		return 0, true
	case state.State == model.TaskRunning:
		return max(state.StartedAt, rule.from).Add(rule.MinTime), true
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
func (s *situation) waits(rule trial) iter.Seq[wait] {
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
				w.until = max(check.WellSince, rule.from).Add(rule.MinTime)
			}
			if !check.State.Readiness && !yield(w) {
				return
			}
		}
	}
}

func complaint(service *state.Service, check *state.Check, rule trial) string {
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
	if rule, ok := s.firstTrial(); ok {
		return s.outcome(rule)
	}
	return model.HealthUnset, 0
}

func (s *situation) outcome(rule trial) (model.Health, model.Instant) {
	if !s.none(func(i int) bool { return s.Tasks[i].State.Failed || s.dead(i) && !s.finite(i) }) {
		return model.Unhealthy, 1 // long ago
	}
	if rule.from == 0 {
		return model.HealthUnset, 0
	}
	healthy, deadline := rule.from, rule.deadline()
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
	rule, _ := s.firstTrial()
	if s.Health = verdict; verdict == model.Healthy || s.Alloc.Deployment.IsZero() {
		return
	}
	overdue := at == rule.deadline()
	for i := range s.Tasks {
		if why := s.blame(i, rule, overdue); why != "" {
			note(&s.Tasks[i], "Alloc Unhealthy", why, "message", why)
		}
	}
}

// blame says what a task has to do with its allocation being unhealthy, if anything.
func (s *situation) blame(i int, rule trial, overdue bool) string {
	switch at, well := s.wellAt(i, rule); {
	case s.Tasks[i].State.Failed:
		return "Unhealthy because of failed task"
	case s.dead(i) && !s.finite(i):
		return "Unhealthy because of dead task"
	case overdue && !well:
		return fmt.Sprint("Task not running by healthy_deadline of ", rule.Deadline)
	case overdue && at > rule.deadline():
		return fmt.Sprintf("Task not running for min_healthy_time of %v by healthy_deadline of %v", rule.MinTime, rule.Deadline)
	}
	for w := range s.waits(rule) {
		if overdue && s.answersFor(i, w.owner) && (w.until == 0 || w.until > rule.deadline()) {
			return w.why()
		}
	}
	return ""
}
