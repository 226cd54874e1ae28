// Package up sees jobs through on a one-machine cluster that nobody else uses.
package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
	"github.com/muster/muster/internal/jobspec"
)

// The exit codes that are not a task's own.
const (
	failed      = command.Exit(1)
	notPlaced   = command.Exit(2)
	interrupted = command.Exit(130) // as a shell reports SIGINT
)

// stopPatience is how long stopping tasks are listened to. It exceeds the longest kill timeout.
const stopPatience = 35 * time.Second

// A run is the jobs of one command.
type run struct {
	program string // its name, for hints
	api     *api.Client
	status  *output.Printer
	jobs    []*api.Job
}

// Run submits the jobs and relays their output until all are batch jobs that have
// ended, one cannot be placed, or ctx ends. Then it stops whatever still runs.
func Run(ctx context.Context, program string, client *api.Client, files []*jobspec.Parsed, stdout, stderr *output.Printer) error {
	r := &run{program: program, api: client, status: stderr}
	if err := r.submit(ctx, files); err != nil {
		if ctx.Err() != nil {
			return interrupted
		}
		return err
	}

	// The first of these goroutines to end gives the cause.
	running, end := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	relay := newRelay(r, stdout, stderr, end)
	listening, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	watchers.Go(func() { end(relay.follow(running, listening, func([]*api.AllocationListStub) bool { return false })) })
	for i, job := range r.jobs {
		watchers.Go(func() { end(r.guardPlacement(running, job)) })
		if len(files[i].Job.DependsOn) > 0 {
			watchers.Go(func() { end(r.guardDependencies(running, job)) })
		}
	}
	if slices.ContainsFunc(r.jobs, isParent) {
		watchers.Go(func() { end(r.watchChildren(running)) })
	}
	if r.finite() {
		watchers.Go(func() { end(cmp.Or(r.awaitDeath(running), errFinished)) })
	}
	watchers.Wait()

	cause := context.Cause(running)
	if errors.Is(cause, errFinished) {
		return r.finish(ctx, listening, relay)
	}
	patience := time.AfterFunc(stopPatience, hangUp)
	defer patience.Stop()
	r.stop(listening, relay)
	switch {
	case ctx.Err() == nil:
		return cause
	case r.finite():
		return interrupted
	}
	return nil
}

var errFinished = errors.New("all jobs have ended")

func (r *run) submit(ctx context.Context, files []*jobspec.Parsed) error {
	_, err := watch.Until(ctx, r.api.Nodes().List, func(nodes []*api.NodeListStub) bool {
		return len(nodes) > 0 && nodes[0].Status == api.NodeStatusReady
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		job := file.Job.Nomad()
		if _, err := jobapi.Register(r.api, file.Job, api.JobRegisterRequest{Submission: file.Submission}, nil); err != nil {
			return fmt.Errorf("submitting job %q: %w", *job.ID, err)
		}
		job.Canonicalize()
		r.jobs = append(r.jobs, job)
		r.introduce(job)
	}
	return nil
}

// finite reports whether the jobs end by themselves.
func (r *run) finite() bool {
	return !slices.ContainsFunc(r.jobs, func(job *api.Job) bool { return !isBatch(*job.Type) || isParent(job) })
}

func isBatch(jobType string) bool {
	return jobType == api.JobTypeBatch || jobType == api.JobTypeSysbatch
}

func onEveryNode(jobType string) bool {
	return jobType == api.JobTypeSystem || jobType == api.JobTypeSysbatch
}

// awaitDeath waits until all jobs have run. A sysbatch job that found no room is dead
// too, but what becomes of it is for guardPlacement to say.
func (r *run) awaitDeath(ctx context.Context) error {
	allRan := func(q *api.QueryOptions) (bool, *api.QueryMeta, error) {
		jobs, meta, err := everywhere(r.api.Jobs().List)(q)
		if err != nil || slices.ContainsFunc(jobs, func(job *api.JobListStub) bool { return job.Status != "dead" }) {
			return false, meta, err
		}
		for _, job := range jobs {
			if evals, err := watch.Scheduled(ctx, r.api, job.ID, job.Namespace); err != nil || standingFailure(evals) != nil {
				return false, meta, err
			}
		}
		return true, meta, nil
	}
	_, err := watch.Until(ctx, allRan, func(ran bool) bool { return ran })
	return err
}

func (r *run) allocs() watch.Query[[]*api.AllocationListStub] {
	return everywhere(r.api.Allocations().List)
}

func everywhere[T any](query watch.Query[T]) watch.Query[T] {
	return func(q *api.QueryOptions) (T, *api.QueryMeta, error) {
		q.Namespace = api.AllNamespacesNamespace
		return query(q)
	}
}

// stop stops every job and relays their last words. It may give up, since closing
// the agent ends the tasks in any case.
func (r *run) stop(ctx context.Context, relay *relay) {
	r.status.Linef("==> Stopping")
	// A parent may launch a child until it is stopped itself, hence the rounds.
	for {
		jobs, _, err := everywhere(r.api.Jobs().List)((&api.QueryOptions{}).WithContext(ctx))
		if err != nil {
			return
		}
		jobs = slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return job.Stop || job.Status == "dead" })
		if len(jobs) == 0 {
			break
		}
		for _, job := range jobs {
			options := (&api.WriteOptions{Namespace: job.Namespace}).WithContext(ctx)
			if _, _, err := r.api.Jobs().Deregister(job.ID, false, options); err != nil {
				return
			}
		}
	}
	_ = relay.drain(ctx, ctx)
}

// finish relays the rest of the output of jobs that have ended, and gives their result.
func (r *run) finish(ctx, listening context.Context, relay *relay) error {
	if err := relay.drain(ctx, listening); ctx.Err() != nil {
		return interrupted
	} else if err != nil {
		return err
	}
	allocs, _, err := r.allocs()(&api.QueryOptions{})
	if err != nil {
		return err
	}
	slices.SortFunc(allocs, func(a, b *api.AllocationListStub) int { return strings.Compare(a.Name, b.Name) })
	var result error
	for _, alloc := range allocs {
		if alloc.NextAllocation == "" && alloc.ClientStatus != api.AllocClientStatusComplete {
			r.status.Styledf(output.Red, "==> %s %s", alloc.Name, alloc.ClientStatus)
			result = cmp.Or(result, error(exitCode(alloc)))
		}
	}
	return result
}

// exitCode is that of the allocation's failed task, as a shell would give it.
func exitCode(alloc *api.AllocationListStub) command.Exit {
	for _, name := range output.Keys(alloc.TaskStates) {
		task := alloc.TaskStates[name]
		for _, event := range slices.Backward(task.Events) {
			if !task.Failed || event.Type != api.TaskTerminated {
				continue
			}
			if signal, _ := strconv.Atoi(event.Details["signal"]); signal > 0 {
				return command.Exit(128 + signal)
			}
			if code, _ := strconv.Atoi(event.Details["exit_code"]); code > 0 {
				return command.Exit(code)
			}
		}
	}
	return failed
}
