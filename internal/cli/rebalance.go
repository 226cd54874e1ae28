package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
	"github.com/muster/muster/internal/model"
)

const rebalanceHelp = "Services move within their migrate limits, and an allocation stops only once its new place is held. " +
	"The exit code is 1 if a move was dropped."

// A rebalancer starts, follows or cancels a rebalance as its flags direct.
type rebalancer struct {
	*remoteCall
	format                          *output.Format
	dryRun, detach, monitor, cancel *bool
	path, namespace                 string
}

type plannedMove struct {
	model.Move
	Name, FromNodeName, ToNodeName string
}

type rebalancePlan struct {
	ID        string
	Moves     []plannedMove
	Measures  []model.Measure
	LeftAlone []struct {
		Namespace, JobID, Group, Reason string
		Allocs                          int
	}
	Denied bool
	Index  uint64
}

type rebalanceProgress struct {
	Counts map[model.MoveStatus]int
	Moves  []plannedMove
}

func newRebalancer(c *remoteCall) *rebalancer {
	c.verboseFlag()
	return &rebalancer{
		remoteCall: c, format: c.formatFlags(),
		dryRun:  c.Flags.Bool("dry-run", false, "List the moves and what they would gain, and move nothing."),
		detach:  c.Flags.Bool("detach", false, "Do not follow the moves."),
		monitor: c.Flags.Bool("monitor", false, "Follow the rebalance that is under way."),
		cancel:  c.Flags.Bool("cancel", false, "Drop the moves that have yet to end."),
	}
}

func jobRebalance(c *remoteCall) func() error {
	r := newRebalancer(c)
	return c.withJob(func(job *api.JobListStub) error {
		r.path, r.namespace = "/v1/job/"+url.PathEscape(job.ID)+"/rebalance", job.Namespace
		return r.run()
	})
}

func poolRebalance(c *remoteCall) func() error {
	r := newRebalancer(c)
	return func() error {
		pool, err := c.findPool(c.Args[0])
		if err != nil {
			return err
		}
		if r.path, r.namespace = "/v1/node/pool/"+url.PathEscape(pool.Name)+"/rebalance", c.config.Namespace; r.namespace == "" {
			r.namespace = api.AllNamespacesNamespace
		}
		return r.run()
	}
}

func (r *rebalancer) run() error {
	switch {
	case trues(*r.dryRun, *r.detach, *r.monitor, *r.cancel) > 1:
		return errors.New("give only one of -dry-run, -detach, -monitor and -cancel")
	case r.format.Chosen() && !*r.dryRun && !*r.detach:
		return errors.New("-json and -t need -dry-run or -detach")
	case *r.monitor:
		return r.follow("")
	case *r.cancel:
		if _, err := r.api.Raw().Delete(r.path, nil, writeIn(r.namespace)); err != nil {
			return fmt.Errorf("canceling the rebalance: %w", err)
		}
		r.Out.Linef("No moves are left; what has moved stays moved")
		return nil
	}
	var plan rebalancePlan
	if _, err := r.api.Raw().Write(r.path, struct{ DryRun bool }{*r.dryRun}, &plan, writeIn(r.namespace)); err != nil {
		return fmt.Errorf("rebalancing: %w", err)
	}
	if r.format.Chosen() {
		return r.format.Print(r.Out, plan)
	}
	if r.show(plan); *r.dryRun || *r.detach || len(plan.Moves) == 0 {
		return nil
	}
	r.Out.Linef("")
	r.logf(output.Plain, "The rebalance goes on if you leave with Ctrl-C")
	return r.follow(plan.ID)
}

func (r *rebalancer) show(plan rebalancePlan) {
	output.Table(r.Out, plan.Measures, func(row *output.Record, m model.Measure) {
		row.Add("Measure", m.Name())
		row.Add("Before", m.Figure(m.Before))
		row.Add("After", m.Figure(m.After))
	})
	r.leftAlone(plan)
	if r.Out.Heading("Moves"); len(plan.Moves) == 0 {
		r.Out.Linef("No move would improve anything")
		return
	}
	output.Table(r.Out, plan.Moves, func(row *output.Record, move plannedMove) {
		row.Add("ID", r.id(move.AllocID.String()))
		if r.namespace == api.AllNamespacesNamespace {
			row.Add("Namespace", move.Namespace)
		}
		row.Add("Name", move.Name)
		row.Add("From", move.FromNodeName)
		row.Add("To", move.ToNodeName)
		row.Add("For", move.Aim)
	})
}

// leftAlone names a few groups for each reason, or with -verbose all.
func (r *rebalancer) leftAlone(plan rebalancePlan) {
	const named = 3
	if len(plan.LeftAlone) > 0 || plan.Denied {
		r.Out.Heading("Left Alone")
	}
	groups, allocs := map[string][]string{}, map[string]int{}
	for _, left := range plan.LeftAlone {
		groups[left.Reason] = append(groups[left.Reason], left.JobID+"."+left.Group)
		allocs[left.Reason] += left.Allocs
	}
	for _, reason := range slices.Sorted(maps.Keys(groups)) {
		names := groups[reason]
		if len(names) > named && !r.verbose {
			names = append(names[:named:named], fmt.Sprintf("and %d more", len(names)-named))
		}
		r.Out.Linef("%d of %s: %s", allocs[reason], strings.Join(names, ", "), reason)
	}
	if plan.Denied {
		r.Out.Linef("The jobs of namespaces in which the token lacks read-job or alloc-lifecycle")
	}
}

// follow reports on one rebalance, or with no ID on the latest of each job.
func (r *rebalancer) follow(id string) error {
	var since uint64
	query := func(q *api.QueryOptions) (progress rebalanceProgress, _ *api.QueryMeta, _ error) {
		q.Namespace, q.Params = r.namespace, map[string]string{"since": strconv.FormatUint(since, 10)}
		if id != "" {
			q.Params["id"] = id
		}
		meta, err := r.api.Raw().Query(r.path, &progress, q)
		return progress, meta, err
	}
	last, err := watch.Until(context.Background(), query, func(progress rebalanceProgress) bool {
		for _, move := range progress.Moves {
			since = max(since, move.ModifyIndex)
			switch move.Status {
			case model.MoveBegun:
				r.logf(output.Plain, "Moving %s from %s to %s", move.Name, move.FromNodeName, move.ToNodeName)
			case model.MoveDone:
				r.logf(output.Plain, "%s is healthy on %s", move.Name, move.ToNodeName)
			case model.MoveDropped:
				r.logf(output.Yellow, "The move of %s to %s was dropped: %s", move.Name, move.ToNodeName, move.StatusDescription)
			}
		}
		return progress.Counts[model.MoveWaiting]+progress.Counts[model.MoveBegun] == 0
	})
	done, dropped := last.Counts[model.MoveDone], last.Counts[model.MoveDropped]
	switch {
	case err != nil:
		return fmt.Errorf("following the rebalance, which goes on: %w", err)
	case dropped > 0:
		return fmt.Errorf("%d of %d moves were dropped", dropped, done+dropped)
	case done == 0:
		r.Out.Linef("No rebalance is under way")
	default:
		r.logf(output.Plain, "Rebalance complete: %d moved", done)
	}
	return nil
}
