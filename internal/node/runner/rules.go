package runner

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// A situation is a record and what is known beside it. From it alone follows
// when each task starts and stops. Tasks are named by their place in the record.
type situation struct {
	state.Record
	specs       []*model.Task
	admitted    bool // the node has room for it
	rebooted    bool // the machine has, since the record was written
	unconfirmed bool // and no server has spoken of it since
	discarded   bool // the servers have forgotten it
	consulAway  bool // the Consul agent of its external services does not answer
}

func (s *situation) spec(i int) *model.Task { return s.specs[i] }

func (s *situation) hook(i int) string {
	if lifecycle := s.spec(i).Lifecycle; lifecycle != nil {
		return lifecycle.Hook
	}
	return ""
}

func (s *situation) main(i int) bool     { return s.hook(i) == "" }
func (s *situation) poststop(i int) bool { return s.hook(i) == api.TaskLifecycleHookPoststop }
func (s *situation) dead(i int) bool     { return s.Tasks[i].State.State == model.TaskDead }
func (s *situation) running(i int) bool  { return s.Tasks[i].State.State == model.TaskRunning }
func (s *situation) started(i int) bool  { return s.Tasks[i].State.StartedAt != 0 }

func (s *situation) sidecar(i int) bool {
	return !s.main(i) && !s.poststop(i) && s.spec(i).Lifecycle.Sidecar
}

// finite reports whether the task is meant to end.
func (s *situation) finite(i int) bool {
	return !s.sidecar(i) && (!s.main(i) || s.Alloc.Job.Type.Finite())
}

// find returns the first task that meets a condition, or -1.
func (s *situation) find(condition func(i int) bool) int {
	for i := range s.Tasks {
		if condition(i) {
			return i
		}
	}
	return -1
}

func (s *situation) none(condition func(i int) bool) bool { return s.find(condition) < 0 }

func (s *situation) finished() bool { return s.none(func(i int) bool { return !s.dead(i) }) }

func (s *situation) begun() bool {
	return !s.none(func(i int) bool { return s.started(i) || s.Tasks[i].Run > 0 })
}

// specsIn returns the specs of the record's tasks, or nil if an allocation has other tasks.
func (s *situation) specsIn(alloc *model.Alloc) (specs []*model.Task) {
	group := alloc.TaskGroup()
	if group == nil || len(group.Tasks) != len(s.Tasks) {
		return nil
	}
	for _, t := range s.Tasks {
		specs = append(specs, group.Task(t.State.Name))
	}
	if slices.Contains(specs, nil) {
		return nil
	}
	return specs
}

// mayStart reports whether nothing but its restart delay keeps a task from starting.
func (s *situation) mayStart(i int) bool {
	if !s.admitted || s.unconfirmed || !s.none(func(j int) bool { return s.Tasks[j].Restart == state.RestartWithGroup }) {
		return false
	}
	if s.poststop(i) {
		return s.none(func(j int) bool { return !s.poststop(j) && !s.dead(j) })
	}
	switch s.hook(i) {
	case api.TaskLifecycleHookPrestart:
		return true
	case api.TaskLifecycleHookPoststart:
		return s.none(func(j int) bool { return s.main(j) && !s.started(j) })
	}
	return s.none(func(j int) bool {
		return s.hook(j) == api.TaskLifecycleHookPrestart && !s.dead(j) && (!s.sidecar(j) || !s.started(j))
	})
}

// A cause is why a task has to stop. Its event is empty if the servers asked.
type cause struct {
	event, message string
	details        []string
	fails          bool
}

// stopCause returns why a task has to stop, or nil.
func (s *situation) stopCause(i int) *cause {
	if s.discarded || s.Tasks[i].SignalAt != 0 && s.Tasks[i].Restart == 0 {
		return &cause{}
	}
	if s.Tasks[i].State.Failed {
		return &cause{fails: true}
	}
	if why := s.haltCause(i); why != nil {
		return why
	}
	if s.poststop(i) { // it cleans up after the others, unless there is nothing of theirs to clean
		othersDead := s.none(func(j int) bool { return !s.poststop(j) && !s.dead(j) })
		if othersDead && !s.begun() || s.rebooted && s.Alloc.Status.Terminal() {
			return &cause{}
		}
		return nil
	}
	if j := s.find(func(j int) bool { return s.Tasks[j].State.Failed }); j >= 0 {
		name := s.Tasks[j].State.Name
		return &cause{event: "Sibling Task Failed", message: fmt.Sprintf("Task's sibling %q failed", name), details: []string{"failed_sibling", name}}
	}
	switch {
	case !s.Alloc.Live():
		return &cause{}
	case !s.none(func(j int) bool { return s.spec(j).Leader && s.dead(j) }):
		return &cause{event: "Leader Task Dead", message: "Leader Task in Group dead"}
	case s.sidecar(i) && s.none(func(j int) bool { return !s.sidecar(j) && !s.poststop(j) && !s.dead(j) }):
		return &cause{event: "Main Tasks Dead", message: "Main tasks in the group died"}
	}
	return nil
}

// hasTurn reports whether a running task's turn to stop has come: the leader's is first, and sidecars' last.
func (s *situation) hasTurn(i int) bool {
	rank := func(j int) int {
		switch {
		case s.spec(j).Leader:
			return 0
		case s.sidecar(j):
			return 2
		}
		return 1
	}
	own := rank(i)
	return s.none(func(j int) bool { return s.running(j) && rank(j) < own })
}

// hurried reports whether the allocation is to stop without its shutdown delays.
func (s *situation) hurried() bool {
	return !s.Alloc.Live() && s.Alloc.Transition.Has(model.NoShutdownDelay)
}

// delayShutdown begins the group's shutdown_delay if it is time to, or cuts short the delays that have begun.
func (s *situation) delayShutdown() {
	switch delay, now := s.Alloc.TaskGroup().ShutdownDelay, model.Now(); {
	case s.hurried():
		s.StopAt = now
		for i := range s.Tasks {
			s.Tasks[i].SignalAt = min(s.Tasks[i].SignalAt, now)
		}
	case !s.Alloc.Live() && s.StopAt == 0 && delay != nil && *delay > 0:
		s.StopAt = now.Add(*delay)
		for i := range s.Tasks {
			if s.running(i) {
				noteShutdownDelay(&s.Tasks[i], *delay)
			}
		}
	}
}

// scheduleSignal sets the time of a task's kill signal, after its own shutdown_delay.
func (s *situation) scheduleSignal(i int) {
	t, delay := &s.Tasks[i], s.spec(i).ShutdownDelay
	if t.SignalAt = model.Now(); delay > 0 && !s.hurried() {
		t.SignalAt = t.SignalAt.Add(delay)
		noteShutdownDelay(t, delay)
	}
}
