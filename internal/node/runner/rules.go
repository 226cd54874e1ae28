package runner

import (
	"fmt"
	"slices"
	"time"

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
	if !s.admitted || s.unconfirmed {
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
}

// stopCause returns why a task has to stop, or nil.
func (s *situation) stopCause(i int) *cause {
	if s.discarded || s.Tasks[i].SignalAt != 0 {
		return &cause{}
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
		return &cause{"Sibling Task Failed", fmt.Sprintf("Task's sibling %q failed", name), []string{"failed_sibling", name}}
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
	return s.none(func(j int) bool { return s.Tasks[j].State.State == model.TaskRunning && rank(j) < own })
}

// delayShutdown begins the group's shutdown_delay.
func (s *situation) delayShutdown(delay time.Duration) {
	s.StopAt = model.Now().Add(delay)
	for i := range s.Tasks {
		if s.Tasks[i].State.State == model.TaskRunning {
			noteShutdownDelay(&s.Tasks[i], delay)
		}
	}
}
