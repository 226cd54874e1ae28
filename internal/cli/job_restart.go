package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A restarter takes a job's allocations through a restart in batches, as the flags
// of `job restart` direct. What becomes of each is in job_restart_alloc.go.
type restarter struct {
	*remoteCall
	groups, tasks                              *[]string
	allTasks, reschedule, noDelay, yes         bool
	size                                       int
	percent, askBetween, failFast, interactive bool
	wait                                       time.Duration
}

func jobRestart(c *remoteCall) func() error {
	r := &restarter{
		remoteCall: c, size: 1, interactive: c.Attended(),
		groups: c.Flags.List("group", "Restart only the group with this `name`. May be repeated."),
		tasks:  c.Flags.List("task", "Restart only the task with this `name`. May be repeated."),
	}
	c.Flags.BoolVar(&r.allTasks, "all-tasks", false, "Run all tasks again in their order, even those that have finished.")
	c.Flags.BoolVar(&r.reschedule, "reschedule", false, "Replace the allocations, perhaps on other nodes, instead of restarting their tasks.")
	c.Flags.BoolVar(&r.noDelay, "no-shutdown-delay", false, "With -reschedule, do not wait out shutdown_delay.")
	c.Flags.BoolVar(&r.yes, "yes", false, "Answer yes to every question, and so go on after errors unless -on-error is fail.")
	c.Flags.Func("batch-size", "Restart this `number` of allocations at once, or a share such as 25%. By default 1.", r.setSize)
	c.Flags.Func("batch-wait", "Wait for this `duration` between batches, or \"ask\" each time.", r.setWait)
	c.Flags.Func("on-error", "The `choice` after a batch with errors: \"ask\" whether to go on, the default, or \"fail\".", r.setOnError)
	c.verboseFlag()
	return c.withJob(func(job *api.JobListStub) error {
		switch {
		case len(*r.tasks) > 0 && (r.allTasks || r.reschedule):
			return errors.New("-task cannot be combined with -all-tasks or -reschedule")
		case r.reschedule && job.Type == api.JobTypeSysbatch:
			return errors.New("the allocations of a sysbatch job cannot be rescheduled")
		case r.askBetween && !r.yes && !r.interactive:
			return errors.New("-batch-wait=ask needs a terminal")
		case job.ID != c.Args[0] && !r.yes && !c.confirm(fmt.Sprintf("Restart job %q?", job.ID)):
			return fmt.Errorf("nothing was restarted; give the whole ID %q, or -yes", job.ID)
		}
		if r.noDelay && !r.reschedule {
			c.Warn("-no-shutdown-delay has no effect: it needs -reschedule")
		}
		allocs, err := r.choose(job)
		if err != nil {
			return err
		}
		return r.restartAll(allocs)
	})
}

func (r *restarter) setSize(value string) (err error) {
	value, r.percent = strings.CutSuffix(value, "%")
	if r.size, err = strconv.Atoi(value); err != nil || r.size < 1 || r.percent && r.size > 100 {
		return errors.New("want a number from 1 up, or a share from 1% to 100%")
	}
	return nil
}

func (r *restarter) setWait(value string) error {
	wait, err := time.ParseDuration(value)
	if value != "ask" && (err != nil || wait < 0) {
		return errors.New(`want a duration such as 30s, or "ask"`)
	}
	r.wait, r.askBetween = wait, value == "ask"
	return nil
}

func (r *restarter) setOnError(value string) error {
	if r.failFast = value == "fail"; !r.failFast && value != "ask" {
		return errors.New(`want "ask" or "fail"`)
	}
	return nil
}

// choose returns the running allocations that the flags name. A name that the job
// does not have is an error, lest a typo pass for a restart.
func (r *restarter) choose(stub *api.JobListStub) ([]*api.AllocationListStub, error) {
	job, err := r.wholeJob(stub)
	if err != nil {
		return nil, err
	}
	for _, name := range *r.groups {
		if job.LookupTaskGroup(name) == nil {
			return nil, fmt.Errorf("job %q has no group %q", stub.ID, name)
		}
	}
	for _, name := range *r.tasks {
		if !slices.ContainsFunc(job.TaskGroups, func(group *api.TaskGroup) bool {
			return among(*r.groups, orZero(group.Name)) && slices.ContainsFunc(group.Tasks, func(task *api.Task) bool { return task.Name == name })
		}) {
			return nil, fmt.Errorf("job %q has no task %q in the groups to restart", stub.ID, name)
		}
	}
	allocs, _, err := r.api.Jobs().Allocations(stub.ID, false, inNamespace(stub.Namespace))
	return slices.DeleteFunc(allocs, func(alloc *api.AllocationListStub) bool {
		return !inService(alloc.DesiredStatus, alloc.ClientStatus) || !among(*r.groups, alloc.TaskGroup) ||
			len(*r.tasks) > 0 && len(r.runningTasks(alloc.TaskStates)) == 0
	}), err
}

// among reports whether a list of names, where none means all, has one.
func among(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }

func (r *restarter) restartAll(allocs []*api.AllocationListStub) error {
	if len(allocs) == 0 {
		r.Out.Linef("No allocations to restart")
		return nil
	}
	size := r.size
	if r.percent {
		size = (len(allocs)*r.size + 99) / 100
	}
	r.stamped(milestone, "Restarting %s", english.Plural(len(allocs), "allocation", ""))
	var failure error
	batches := slices.Collect(slices.Chunk(allocs, size))
	for i, batch := range batches {
		if size > 1 {
			r.stamped(milestone, "Restarting %s batch of %d allocations", humanize.Ordinal(i+1), len(batch))
		}
		err := r.restartBatch(batch)
		failure = errors.Join(failure, err)
		if left := len(allocs) - (i+1)*size; left > 0 && !r.goOn(err) {
			r.stamped(milestone, "Job restart canceled")
			return errors.Join(failure, fmt.Errorf("stopped with %s not restarted", english.Plural(left, "allocation", "")))
		}
	}
	if failure != nil {
		r.stamped(milestone, "Job restart finished with errors")
		return failure
	}
	r.stamped(milestone, "Job restart finished")
	r.Out.Styledf(output.Green, "\nJob restarted successfully!")
	return nil
}

func (r *restarter) restartBatch(batch []*api.AllocationListStub) error {
	var running sync.WaitGroup
	failures := make([]error, len(batch))
	for i, alloc := range batch {
		running.Go(func() {
			if err := r.restartAlloc(context.Background(), alloc); err != nil {
				failures[i] = fmt.Errorf("allocation %q: %w", r.id(alloc.ID), err)
				r.stamped(detail, "Failed to restart %v", failures[i])
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// goOn holds up the next batch as the flags direct, and reports whether it is to run.
func (r *restarter) goOn(failure error) bool {
	if failure != nil && (r.failFast || !r.yes && (!r.interactive || !r.confirm("Go on despite the errors?"))) {
		return false
	}
	for r.askBetween && !r.yes {
		answer := r.ask("Go on with the next batch? Or give a duration to wait between all that are left. [y/N/duration]")
		if isYes(answer) {
			break
		}
		if r.setWait(answer) != nil {
			return false
		}
	}
	if r.wait > 0 {
		r.stamped(milestone, "Waiting %s before restarting the next batch", r.wait)
		time.Sleep(r.wait)
	}
	return true
}
