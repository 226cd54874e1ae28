package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

func inService(desired, client string) bool {
	return desired == api.AllocDesiredStatusRun && client == api.AllocClientStatusRunning
}

// runningTasks returns those of the chosen tasks that run.
func (r *restarter) runningTasks(states map[string]*api.TaskState) []string {
	return slices.DeleteFunc(output.Keys(states), func(name string) bool {
		return states[name].State != "running" || !among(*r.tasks, name)
	})
}

// restartAlloc returns once the allocation, or its replacement, runs again.
func (r *restarter) restartAlloc(ctx context.Context, stub *api.AllocationListStub) error {
	alloc, err := r.wholeAlloc(stub) // earlier batches may have taken long
	switch {
	case err != nil:
		return err
	case alloc.ServerTerminalStatus() || alloc.ClientTerminalStatus():
		r.stamped(detail, "Allocation %q has stopped meanwhile", r.id(alloc.ID))
		return nil
	case r.reschedule:
		return r.replace(ctx, alloc)
	}
	tasks := r.runningTasks(alloc.TaskStates)
	if err := r.restartTasks(alloc, tasks); err != nil {
		return err
	}
	_, err = r.awaitAlloc(ctx, alloc.ID, alloc.Namespace, func(now *api.Allocation) bool {
		return !slices.ContainsFunc(tasks, func(name string) bool {
			state := orZero(now.TaskStates[name])
			finished := state.State == "dead" && !state.Failed && !r.allTasks // before the restart reached it
			return lastStart(state) <= lastStart(*alloc.TaskStates[name]) && !finished
		})
	})
	return err
}

func (r *restarter) restartTasks(alloc *api.Allocation, tasks []string) (err error) {
	allocs, query := r.api.Allocations(), inNamespace(alloc.Namespace)
	announce := func(what string) {
		r.stamped(detail, "Restarting %s in allocation %q for group %q", what, r.id(alloc.ID), alloc.TaskGroup)
	}
	switch {
	case r.allTasks:
		announce("all tasks")
		return allocs.RestartAllTasks(alloc, query)
	case len(*r.tasks) == 0:
		announce("running tasks")
		return allocs.Restart(alloc, "", query)
	}
	for _, name := range tasks {
		announce(fmt.Sprintf("task %q", name))
		err = errors.Join(err, allocs.Restart(alloc, name, query))
	}
	return err
}

// lastStart is when a task was last started, or 0 if its recent events do not say.
func lastStart(task api.TaskState) (at int64) {
	for _, event := range task.Events {
		if event.Type == api.TaskStarted {
			at = max(at, event.Time)
		}
	}
	return at
}

func (r *restarter) replace(ctx context.Context, alloc *api.Allocation) error {
	r.stamped(detail, "Rescheduling allocation %q for group %q", r.id(alloc.ID), alloc.TaskGroup)
	if _, err := r.api.Allocations().Stop(alloc, stopOptions(alloc.Namespace, r.noDelay)); err != nil {
		return err
	}
	if orZero(orZero(alloc.Job).Type) == api.JobTypeSystem {
		// The evaluation that stops a system allocation need not replace it, but the next does.
		if _, err := watch.Scheduled(ctx, r.api, alloc.JobID, alloc.Namespace); err != nil {
			return err
		}
		if _, _, err := r.api.Jobs().ForceEvaluate(alloc.JobID, writeIn(alloc.Namespace)); err != nil {
			return err
		}
	}
	evals, err := watch.Scheduled(ctx, r.api, alloc.JobID, alloc.Namespace)
	if err != nil {
		return err
	}
	stopped, _, err := r.api.Allocations().Info(alloc.ID, inNamespace(alloc.Namespace))
	if err != nil {
		return err
	}
	next := stopped.NextAllocation
	if next == "" {
		for _, eval := range evals {
			if reasons := eval.FailedTGAllocs[alloc.TaskGroup]; reasons != nil && eval.ModifyIndex > alloc.ModifyIndex {
				return fmt.Errorf("it was stopped, but its replacement does not fit:\n%s", output.Reasons(reasons, ""))
			}
		}
		return errors.New("it was stopped, but the scheduler placed no replacement")
	}
	r.stamped(detail, "Allocation %q replaced by %q, waiting for %[2]q to start running", r.id(alloc.ID), r.id(next))
	replacement, err := r.awaitAlloc(ctx, next, alloc.Namespace, func(now *api.Allocation) bool {
		return now.ClientStatus == api.AllocClientStatusRunning
	})
	if err == nil {
		r.stamped(detail, "Allocation %q is %q", r.id(next), replacement.ClientStatus)
	}
	return err
}

// awaitAlloc waits until an allocation is ready or has completed. Any other end is an error.
func (r *restarter) awaitAlloc(ctx context.Context, id, namespace string, ready func(*api.Allocation) bool) (*api.Allocation, error) {
	query := func(q *api.QueryOptions) (*api.Allocation, *api.QueryMeta, error) {
		q.Namespace = namespace
		return r.api.Allocations().Info(id, q)
	}
	broken := func(alloc *api.Allocation) bool {
		return slices.Contains([]string{api.AllocClientStatusFailed, api.AllocClientStatusLost, api.AllocClientStatusUnknown}, alloc.ClientStatus)
	}
	alloc, err := watch.Until(ctx, query, func(now *api.Allocation) bool {
		return broken(now) || now.ClientTerminalStatus() || ready(now)
	})
	if err == nil && broken(alloc) {
		err = fmt.Errorf("%q is %s: %s", r.id(id), alloc.ClientStatus, alloc.ClientDescription)
	}
	return alloc, err
}
