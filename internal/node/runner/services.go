package runner

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
)

// A service's owner is a task, by its place, or the wholeGroup.

func (s *situation) ownerOf(service *state.Service) int {
	return s.find(func(i int) bool { return s.spec(i).Name == service.Registration.Task })
}

// declared counts an owner's service blocks.
func (s *situation) declared(owner int) int {
	if owner == wholeGroup {
		return len(s.Alloc.TaskGroup().Services)
	}
	return len(s.spec(owner).Services)
}

// staying reports whether a task has neither ended nor begun to stop.
func (s *situation) staying(i int) bool {
	return !s.dead(i) && s.Tasks[i].SignalAt == 0 && s.stopCause(i) == nil
}

// up reports whether an owner has a task that could answer a probe.
func (s *situation) up(owner int) bool {
	if owner == wholeGroup {
		return !s.none(s.up)
	}
	return s.running(owner) && s.staying(owner)
}

// serves reports whether an owner's services are to be registered. A group's are
// before its tasks start, since those may be waiting to find their peers.
func (s *situation) serves(owner int) bool {
	if owner == wholeGroup {
		return s.admitted && !s.unconfirmed && !s.none(func(i int) bool { return s.main(i) && s.staying(i) })
	}
	return s.up(owner)
}

// unresolved yields the owners whose services are wanted and not yet known as their spec now has them.
func (s *situation) unresolved(yield func(owner int) bool) {
	for owner := wholeGroup; owner < len(s.Tasks); owner++ {
		current := func(service state.Service) bool {
			return service.Version == s.Alloc.Job.JobModifyIndex && s.ownerOf(&service) == owner
		}
		if s.declared(owner) > 0 && s.serves(owner) && !slices.ContainsFunc(s.Services, current) && !yield(owner) {
			return
		}
	}
}

// checks yields every check with its service. Only the edit of a change may write to them.
func (s *situation) checks() iter.Seq2[*state.Service, *state.Check] {
	return func(yield func(*state.Service, *state.Check) bool) {
		for i := range s.Services {
			for j := range s.Services[i].Checks {
				if !yield(&s.Services[i], &s.Services[i].Checks[j]) {
					return
				}
			}
		}
	}
}

func cloneServices(shared []state.Service) []state.Service {
	own := slices.Clone(shared)
	for i := range own {
		own[i].Checks = slices.Clone(own[i].Checks)
	}
	return own
}

// tendServices follows every change, so that the report which says that a task is
// stopping also withdraws its services, and no result outlasts the run that gave it.
func (s *situation) tendServices() {
	s.Services = slices.DeleteFunc(s.Services, func(service state.Service) bool {
		owner := s.ownerOf(&service)
		return s.declared(owner) == 0 || !s.serves(owner)
	})
	for service, check := range s.checks() {
		owner := s.ownerOf(service)
		switch up := s.up(owner) && (owner != wholeGroup || !s.interrupted()); {
		case up && check.Began == 0:
			services.Reset(check, model.Now())
		case !up && check.Began != 0:
			services.Reset(check, 0)
		}
	}
}

// offer replaces an owner's services. A check that is defined as it was keeps its state.
func (s *situation) offer(owner int, resolved []state.Service) {
	known := map[string]state.Check{}
	for _, check := range s.checks() {
		known[check.State.Key] = *check
	}
	s.Services = slices.DeleteFunc(s.Services, func(service state.Service) bool { return s.ownerOf(&service) == owner })
	s.Services = append(s.Services, resolved...)
	for _, check := range s.checks() {
		if old, ok := known[check.State.Key]; ok {
			*check = old
		}
	}
	for _, service := range resolved {
		if service.Fault != "" {
			s.noteFailure(owner, service.Fault)
		}
	}
}

func (s *situation) noteFailure(owner int, why string) {
	for i := range s.Tasks {
		if s.answersFor(i, owner) {
			note(&s.Tasks[i], "Service Failure", why, "message", why)
		}
	}
}

// answersFor reports whether a task is one to tell, or to blame, about an owner's services.
func (s *situation) answersFor(i, owner int) bool {
	return i == owner || owner == wholeGroup && s.main(i)
}

// resolveServices resolves those that are wanted, once their owner's hooks have settled its environment and addresses.
func (r *Runner) resolveServices(now situation) {
	for owner := range now.unresolved {
		r.mu.Lock()
		scope := r.scopes[owner]
		r.mu.Unlock()
		if scope == nil || !scope.settled() {
			continue
		}
		env, err := scope.Env()
		if err != nil {
			continue // its tasks fail with the same error
		}
		addresses := Shared[services.Addresses](scope)
		if owner != wholeGroup {
			if run, ok := r.findRun(scope.ctx, now, owner).(driver.Addressed); ok {
				addresses.Driver, addresses.AdvertiseDriver = run.Address()
			}
			addresses.Driver = cmp.Or(addresses.Driver, addresses.Alloc) // the group's network is its tasks' own
		}
		resolved := services.Owner{Alloc: now.Alloc, Task: scope.Task(), Env: env, Addresses: addresses}.Resolve()
		for i := range resolved {
			services.Assign(&resolved[i], r.host.HasConsul)
		}
		r.update(func(s *situation) {
			if s.Alloc.Job == now.Alloc.Job && (owner == wholeGroup || s.Tasks[owner].Run == now.Tasks[owner].Run) {
				s.offer(owner, resolved)
			}
		})
	}
}

// wakeServices has them looked at again, since a scope has settled.
func (r *Runner) wakeServices() {
	for range r.Alloc().TaskGroup().AllServices() {
		r.change(func(*situation) {})
		return
	}
}

// settled reports whether the scope's hooks have done all that they will for the present run.
func (s *Scope) settled() bool {
	select {
	case <-s.ready:
		return s.err == nil || s.resumed
	default:
		return false
	}
}
