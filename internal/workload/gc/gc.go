// Package gc removes what has ended from the state, once it is old enough.
//
// It only finds candidates. The rules are store.Garbage's, which judges each row
// again as it is deleted.
package gc

import (
	"context"
	"iter"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// batch bounds a command, so that a large sweep never holds up other writes for long.
const batch = 512

// Thresholds says how long each kind of row is kept after its end. Allocations go by their evaluations'.
type Thresholds struct {
	Job, Eval, BatchEval, Deployment, Node, ACLToken time.Duration
	// Authoritative says that the region holds what all regions share.
	Authoritative bool
}

// Run sweeps at each interval until the context ends or the log fails.
func Run(ctx context.Context, state *store.Store, log store.Writer, interval time.Duration, keep Thresholds) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		if err := Sweep(ctx, state, log, keep); err != nil {
			return err
		}
	}
}

// Sweep removes all that is garbage now. Each kind goes before those that it keeps in
// use, and a job before its allocations, whose work would otherwise be run again.
func Sweep(ctx context.Context, state *store.Store, log store.Writer, keep Thresholds) error {
	now := model.Now()
	before := store.Cutoffs{
		Job: now.Add(-keep.Job), Eval: now.Add(-keep.Eval), BatchEval: now.Add(-keep.BatchEval),
		Deployment: now.Add(-keep.Deployment), Node: now.Add(-keep.Node),
	}
	for _, commands := range []pass{
		find(store.Jobs.All, (*store.Garbage).Job, func(c *store.Collect, j *model.Job) { c.Jobs = append(c.Jobs, j.Key()) }),
		find(store.AllocsByJob.All, (*store.Garbage).Alloc, func(c *store.Collect, a *model.Alloc) { c.Allocs = append(c.Allocs, a.ID) }),
		find(store.EvalsByJob.All, (*store.Garbage).Eval, func(c *store.Collect, e *model.Eval) { c.Evals = append(c.Evals, e.ID) }),
		find(store.DeploymentsByJob.All, (*store.Garbage).Deployment, func(c *store.Collect, d *model.Deployment) { c.Deployments = append(c.Deployments, d.ID) }),
		find(store.Nodes.All, (*store.Garbage).Node, func(c *store.Collect, n *model.Node) { c.Nodes = append(c.Nodes, n.ID) }),
	} {
		for _, command := range commands(state.Snapshot(), before) {
			if _, err := log.Write(ctx, command); err != nil {
				return err
			}
		}
	}
	return reapTokens(ctx, state.Snapshot(), log, now.Add(-keep.ACLToken), keep.Authoritative)
}

// A pass returns the commands that collect one kind of row.
type pass func(*store.Snapshot, store.Cutoffs) []*store.Collect

func find[R any](rows func(table.Reader) iter.Seq[R], isGarbage func(*store.Garbage, R) bool, add func(*store.Collect, R)) pass {
	return func(state *store.Snapshot, before store.Cutoffs) (commands []*store.Collect) {
		garbage, found := store.NewGarbage(state, before), 0
		for row := range rows(state) {
			if !isGarbage(garbage, row) {
				continue
			}
			if found%batch == 0 {
				commands = append(commands, &store.Collect{Before: before})
			}
			add(commands[found/batch], row)
			found++
		}
		return commands
	}
}
