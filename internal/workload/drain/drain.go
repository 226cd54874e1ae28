// Package drain empties draining nodes: services at the pace of their migrate blocks,
// batch work when it ends, system jobs last, and whatever is left at the deadline.
package drain

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxMoves keeps one command small.
const maxMoves = 2000

// Step is the controller's workload.Step.
func Step(state *store.Snapshot, now model.Instant) (_ store.Command, next model.Instant) {
	d := drainer{state: state, allowances: map[groupKey]int{}}
	for node := range store.DrainingNodes.All(state) {
		deadline := node.DrainStrategy.ForceDeadline
		if deadline > now && (next == 0 || deadline < next) {
			next = deadline
		}
		if d.node(node, deadline != 0 && deadline <= now); len(d.Migrate) >= maxMoves {
			break
		}
	}
	if len(d.Migrate)+len(d.Complete) == 0 {
		return nil, next
	}
	d.SnapshotIndex = state.Index
	return &d.AdvanceDrains, 0
}

type drainer struct {
	store.AdvanceDrains
	state      *store.Snapshot
	allowances map[groupKey]int // how many more of a group may move now
}

type groupKey struct {
	model.JobKey
	name string
}

func (d *drainer) node(node *model.Node, overdue bool) {
	remaining := slices.DeleteFunc(store.AllocsByNode.List(d.state, node.ID), func(alloc *model.Alloc) bool {
		return alloc.Status.Terminal() || alloc.Job.Type == model.System && node.DrainStrategy.IgnoreSystemJobs
	})
	slices.SortStableFunc(remaining, func(a, b *model.Alloc) int { return cmp.Compare(a.Index, b.Index) })
	onlySystem := !slices.ContainsFunc(remaining, func(alloc *model.Alloc) bool { return alloc.Job.Type != model.System })
	for _, alloc := range remaining {
		if staying(alloc) && (overdue || onlySystem || alloc.Job.Type == model.Service && d.mayMove(alloc)) {
			d.Migrate = append(d.Migrate, alloc.ID)
		}
	}
	if overdue || len(remaining) == 0 {
		d.Complete = append(d.Complete, node.ID)
	}
}

func staying(alloc *model.Alloc) bool {
	return alloc.Live() && !alloc.Transition.Has(model.Migrate|model.Replace)
}

// mayMove reports whether a service can spare an allocation now, and counts it as gone if so.
func (d *drainer) mayMove(alloc *model.Alloc) bool {
	if alloc.Canary || alloc.Status == model.AllocUnknown { // it is no part of the count that serves
		return true
	}
	key, group := groupKey{alloc.Job.Key(), alloc.Group}, alloc.TaskGroup()
	if _, known := d.allowances[key]; !known {
		allowance := 1 - group.Count
		if group.Migrate != nil {
			allowance = group.Migrate.MaxParallel - group.Count
		}
		for other := range store.AllocsByJob.Of(d.state, key.JobKey) {
			if other.Group == key.name && staying(other) && !other.Canary && settled(other) {
				allowance++
			}
		}
		d.allowances[key] = allowance
	}
	d.allowances[key]--
	return d.allowances[key] >= 0
}

// settled reports whether an allocation is past starting up. An unhealthy one is: waiting would not mend it.
func settled(alloc *model.Alloc) bool {
	update := alloc.TaskGroup().Update
	byHand := !alloc.Deployment.IsZero() && update != nil && update.HealthCheck == "manual"
	return alloc.Status == model.AllocRunning && (alloc.Health != model.HealthUnset || byHand)
}
