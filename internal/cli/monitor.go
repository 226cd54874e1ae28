package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// notPlaced is the exit code when the scheduler found no room for something.
const notPlaced = command.Exit(2)

// The marks that open a line of the monitor.
const (
	milestone = "==>"
	detail    = "   "
)

func (c *remoteCall) stamped(mark, format string, args ...any) {
	c.Out.Linef("%s %s: %s", mark, output.Time(time.Now()), fmt.Sprintf(format, args...))
}

// A follower sees through the evaluation that a command sets off, unless -detach is given.
type follower struct {
	*remoteCall
	detach *bool
}

func (c *remoteCall) followFlags() follower {
	c.verboseFlag()
	return follower{c, c.Flags.Bool("detach", false, "Print the evaluation's ID instead of following it.")}
}

// follow monitors an evaluation, or else prints the receipt and the ID, where there is one.
func (f follower) follow(evalID, receipt string) error {
	if evalID != "" && !*f.detach {
		return f.monitor(evalID)
	}
	if receipt != "" {
		f.Out.Linef("%s", receipt)
	}
	if evalID != "" {
		f.Out.Linef("Evaluation ID: %s", evalID)
	}
	return nil
}

// followStop is follow for a command that stops something. How the job's deployment
// fares says nothing of whether that worked.
func (f follower) followStop(evalID string) error {
	if evalID == "" {
		return nil
	}
	if *f.detach {
		f.Out.Linef("%s", evalID)
		return nil
	}
	eval, err := f.awaitEval(evalID)
	if err != nil {
		return err
	}
	return f.reportEval(eval)
}

// monitor follows an evaluation to its end, and then the deployment that it is part of.
func (c *remoteCall) monitor(id string) error {
	eval, err := c.awaitEval(id)
	if err != nil {
		return err
	}
	outcome := c.reportEval(eval)
	if eval.BlockedEval != "" {
		outcome = cmp.Or(c.reportHolds(eval), outcome)
	}
	if eval.DeploymentID == "" || outcome != nil && !errors.Is(outcome, notPlaced) {
		return outcome
	}
	if outcome != nil {
		if stalled, err := c.stalled(eval.DeploymentID, eval.Namespace); err != nil || stalled {
			return cmp.Or(err, outcome)
		}
	}
	return cmp.Or(c.monitorDeployment(eval.DeploymentID, eval.Namespace), outcome)
}

// reportEval says what an evaluation that has ended did.
func (c *remoteCall) reportEval(eval *api.Evaluation) (err error) {
	if eval.DeploymentID != "" {
		c.stamped(detail, "Evaluation within deployment: %q", c.id(eval.DeploymentID))
	}
	if c.Out.Terminal && !c.verbose {
		err = c.showProgress(eval)
	} else {
		err = c.listPlacements(eval)
	}
	if err != nil {
		return err
	}

	c.stamped(detail, "Evaluation status changed: %q -> %q", api.EvalStatusPending, eval.Status)
	finished := fmt.Sprintf("Evaluation %q finished with status %q", c.id(eval.ID), eval.Status)
	if len(eval.FailedTGAllocs) == 0 {
		c.stamped(milestone, "%s", finished)
		if eval.Status == api.EvalStatusFailed {
			return fmt.Errorf("the evaluation failed: %s", eval.StatusDescription)
		}
		return nil
	}
	c.stamped(milestone, "%s but failed to place all allocations:", finished)
	for _, group := range output.Keys(eval.FailedTGAllocs) {
		c.stamped(detail, "%s", output.Shortfall(group, eval.FailedTGAllocs[group], "    "))
	}
	if eval.BlockedEval != "" {
		c.stamped(detail, "%s", c.waitingForRoom(eval))
	}
	return notPlaced
}

// reportHolds says what else a job waits for. That is no failure if it needs only time.
func (c *remoteCall) reportHolds(eval *api.Evaluation) (outcome error) {
	// Nomad has no such route, and the job may have been purged since.
	holds, _, _ := jobapi.Holds(c.api, eval.JobID, inNamespace(eval.Namespace))
	for _, hold := range holds {
		if c.stamped(milestone, "Job %q %s", eval.JobID, hold.Reason); hold.Stuck {
			outcome = notPlaced
		}
	}
	return outcome
}

func (c *remoteCall) waitingForRoom(eval *api.Evaluation) string {
	return fmt.Sprintf("Evaluation %q waiting for additional capacity to place remainder", c.id(eval.BlockedEval))
}

func (c *remoteCall) awaitEval(id string) (*api.Evaluation, error) {
	c.stamped(milestone, "Monitoring evaluation %q", c.id(id))
	query := func(q *api.QueryOptions) (*api.Evaluation, *api.QueryMeta, error) {
		return c.api.Evaluations().Info(id, q)
	}
	first := true
	return watch.Until(context.Background(), query, func(eval *api.Evaluation) bool {
		if first {
			c.stamped(detail, "Evaluation triggered by job %q", eval.JobID)
			first = false
		}
		return eval.Status != api.EvalStatusPending && eval.Status != api.EvalStatusBlocked
	})
}

func (c *remoteCall) placements(eval *api.Evaluation) watch.Query[[]*api.AllocationListStub] {
	return func(q *api.QueryOptions) ([]*api.AllocationListStub, *api.QueryMeta, error) {
		q.Namespace = eval.Namespace
		return c.api.Evaluations().Allocations(eval.ID, q)
	}
}

func (c *remoteCall) listPlacements(eval *api.Evaluation) error {
	allocs, _, err := c.placements(eval)(&api.QueryOptions{})
	for _, alloc := range allocs {
		verb := "created"
		if alloc.CreateIndex < eval.CreateIndex {
			verb = "modified"
		}
		c.stamped(detail, "Allocation %q %s: node %q, group %q", c.id(alloc.ID), verb, c.id(alloc.NodeID), alloc.TaskGroup)
	}
	return err
}

// showProgress keeps one line up to date until each allocation has had its first try.
func (c *remoteCall) showProgress(eval *api.Evaluation) error {
	live := c.Out.Live()
	_, err := watch.Until(context.Background(), c.placements(eval), func(allocs []*api.AllocationListStub) bool {
		counts := map[string]int{}
		for _, alloc := range allocs {
			counts[progress(alloc)]++
		}
		parts := []string{fmt.Sprintf("%d placed", len(allocs))}
		for _, state := range output.Keys(counts) {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
		if len(allocs) > 0 {
			live.Show(func(p *output.Printer) {
				p.Linef("%s %s: %s", detail, output.Time(time.Now()), strings.Join(parts, ", "))
			})
		}
		return counts[api.AllocClientStatusPending] == 0
	})
	return err
}

// progress is an allocation's status, but pending only while a first start is still to come.
func progress(alloc *api.AllocationListStub) string {
	if alloc.ClientStatus != api.AllocClientStatusPending {
		return alloc.ClientStatus
	}
	if alloc.DesiredStatus != api.AllocDesiredStatusRun {
		return "stopped"
	}
	for _, task := range alloc.TaskStates {
		if task.Restarts > 0 {
			return "restarting"
		}
	}
	return alloc.ClientStatus
}
