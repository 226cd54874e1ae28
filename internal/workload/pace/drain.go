package pace

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// drains returns the command that is due for the draining nodes, or else nil and the next deadline. Services move at
// the pace of their migrate blocks, batch work when it ends, system jobs last, and whatever is left at the deadline.
func (p *pacer) drains(now model.Instant) (_ *store.AdvanceDrains, next model.Instant) {
	d := &store.AdvanceDrains{SnapshotIndex: p.state.Index}
	for node := range store.DrainingNodes.All(p.state) {
		deadline := node.DrainStrategy.ForceDeadline
		if deadline > now && (next == 0 || deadline < next) {
			next = deadline
		}
		if p.drain(d, node, deadline != 0 && deadline <= now); len(d.Migrate)+len(d.HandOver) >= maxSteps {
			break
		}
	}
	if len(d.Migrate)+len(d.HandOver)+len(d.Complete) == 0 {
		return nil, next
	}
	return d, 0
}

func (p *pacer) drain(d *store.AdvanceDrains, node *model.Node, overdue bool) {
	remaining := slices.DeleteFunc(store.AllocsByNode.List(p.state, node.ID), func(alloc *model.Alloc) bool {
		return alloc.Status.Terminal() || alloc.Job.Type == model.System && node.DrainStrategy.IgnoreSystemJobs
	})
	slices.SortStableFunc(remaining, func(a, b *model.Alloc) int { return cmp.Compare(a.Index, b.Index) })
	onlySystem := !slices.ContainsFunc(remaining, func(alloc *model.Alloc) bool { return alloc.Job.Type != model.System })
	for _, alloc := range remaining {
		var asked model.Transition
		switch {
		case !alloc.Live() || alloc.Transition.Has(model.Migrate|model.Replace):
		case overdue || onlySystem:
			asked = model.Migrate
		case alloc.Job.Type == model.Service && !alloc.Leaving():
			asked = p.wayOut(alloc)
		}
		switch asked {
		case model.Migrate:
			d.Migrate = append(d.Migrate, alloc.ID)
		case model.HandOver:
			d.HandOver = append(d.HandOver, alloc.ID)
		}
	}
	if overdue || len(remaining) == 0 {
		d.Complete = append(d.Complete, node.ID)
	}
}

// wayOut returns how a service's allocation is to leave now, or 0 if it has to wait.
func (p *pacer) wayOut(alloc *model.Alloc) model.Transition {
	relieves := p.group(alloc.Job.Key(), alloc.Group).leaving[alloc.Index] != nil
	switch {
	case alloc.Canary, alloc.Status == model.AllocUnknown, alloc.Turn.Failed, relieves && !alloc.Serves(): // it is no part of the count that serves
		return model.Migrate
	case relieves, !p.spares(alloc):
		return 0
	case alloc.TaskGroup().StartsBeforeStop():
		return model.HandOver
	}
	return model.Migrate
}
