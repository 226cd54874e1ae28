package up

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// A relay passes on the output and the events of every task.
type relay struct {
	*run
	targets map[string]*output.Printer // by stream
	abort   func(error)
	copies  errgroup.Group
	tasks   map[taskKey]*task
	names   map[string]int // how many tasks have each name
	several bool           // whether lines need a prefix to tell tasks apart
}

type taskKey struct{ alloc, name string }

type task struct {
	label    string
	told     []*api.TaskEvent // the events at the last look
	toStream bool             // whether it has logs that are not yet being copied
}

func newRelay(r *run, stdout, stderr *output.Printer, abort func(error)) *relay {
	names, instances := map[string]int{}, 0
	for _, job := range r.jobs {
		for _, group := range job.TaskGroups {
			for _, task := range group.Tasks {
				names[task.Name]++
				instances += *group.Count
				if isParent(job) { // any number of children may run it
					names[task.Name]++
					instances++
				}
			}
		}
	}
	return &relay{
		run: r, abort: abort, tasks: map[taskKey]*task{}, names: names, several: instances > 1,
		targets: map[string]*output.Printer{api.FSLogNameStdout: stdout, api.FSLogNameStderr: stderr},
	}
}

// follow relays until ctx ends or done says so. The copying of logs that it starts
// goes on until the task or listening ends. Calls must not overlap.
func (r *relay) follow(ctx, listening context.Context, done func([]*api.AllocationListStub) bool) error {
	_, err := watch.Until(ctx, r.allocs(), func(allocs []*api.AllocationListStub) bool {
		for _, alloc := range slices.Backward(allocs) {
			for _, name := range output.Keys(alloc.TaskStates) {
				r.observe(listening, alloc, name)
			}
		}
		return done(allocs)
	})
	return err
}

// drain relays until every task has ended and all its output is written.
func (r *relay) drain(ctx, listening context.Context) error {
	err := r.follow(ctx, listening, func(allocs []*api.AllocationListStub) bool {
		return !slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool { return !watch.Ended(a) })
	})
	if err != nil {
		return err
	}
	// A copy that is stuck on a full pipe cannot be cancelled, only left behind.
	copied := make(chan error, 1)
	go func() { copied <- r.copies.Wait() }()
	select {
	case err := <-copied:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *relay) observe(ctx context.Context, alloc *api.AllocationListStub, name string) {
	state, t := alloc.TaskStates[name], r.tasks[taskKey{alloc.ID, name}]
	if t == nil {
		t = r.newTask(alloc, name)
		r.tasks[taskKey{alloc.ID, name}] = t
	}
	for _, event := range state.Events {
		old := slices.ContainsFunc(t.told, func(e *api.TaskEvent) bool { return e.Time == event.Time && e.Type == event.Type })
		if !old && event.Type != api.TaskReceived && event.Type != api.TaskSetup {
			r.status.Linef("==> %s: %s: %s", t.label, event.Type, cmp.Or(event.DisplayMessage, event.Message))
		}
	}
	t.told = state.Events
	if t.toStream && watch.Started(state) {
		t.toStream = false
		whole := &api.Allocation{ID: alloc.ID, Namespace: alloc.Namespace, NodeID: alloc.NodeID}
		for stream := range r.targets {
			log := watch.Log{Alloc: whole, Task: name, Stream: stream, Origin: api.OriginStart, Follow: true, Warn: r.warn}
			r.copies.Go(func() error { return r.copy(ctx, log, t.label) })
		}
	}
}

// newTask labels a task with its name, and as much of its allocation's as tells it apart.
func (r *relay) newTask(alloc *api.AllocationListStub, name string) *task {
	t, groupName := &task{label: name, toStream: true}, alloc.JobID+"."+alloc.TaskGroup
	if r.names[name] > 1 {
		t.label = groupName + "." + name
	}
	for _, job := range r.jobs {
		group := job.LookupTaskGroup(alloc.TaskGroup)
		if *job.ID != alloc.JobID && !descends(alloc.JobID, job) || group == nil {
			continue
		}
		if *group.Count > 1 {
			t.label += strings.TrimPrefix(alloc.Name, groupName)
		}
		t.toStream = !slices.ContainsFunc(group.Tasks, func(spec *api.Task) bool {
			return spec.Name == name && *spec.LogConfig.Disabled
		})
	}
	return t
}

func (r *relay) warn(warnings ...string) {
	for _, warning := range warnings {
		r.status.Linef("==> Warning: %s", warning)
	}
}

func (r *relay) copy(ctx context.Context, log watch.Log, label string) (err error) {
	if target := r.targets[log.Stream]; r.several {
		lines := target.Prefixed(label + " | ")
		err = cmp.Or(log.Copy(ctx, r.api, lines), lines.Close())
	} else {
		err = log.Copy(ctx, r.api, target)
	}
	if err != nil {
		err = fmt.Errorf("relaying the %s of %s: %w", log.Stream, label, err)
		r.abort(err)
	}
	return err
}
