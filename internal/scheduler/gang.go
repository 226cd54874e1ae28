package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/reconcile"
)

// A gang's placements are one entry of the log however many they are, so no election
// can come between them. One that waits holds nothing that it waits with, so none can deadlock.

const (
	gangBroken = "alloc is stopped until its whole gang can be placed"
	// maxOrders is how many orders of its groups a gang is tried in.
	maxOrders = 4
)

// gathers reports whether the plan is to place anything of a gang.
func (p *planner) gathers(needs reconcile.Result) bool {
	return p.job != nil && p.job.Gang && slices.ContainsFunc(needs.Groups, func(work reconcile.Group) bool { return len(work.Place) > 0 })
}

// placeGang makes all the placements that a gang needs, or none.
func (p *planner) placeGang(needs reconcile.Result, allocs []*model.Alloc) {
	groups := slices.DeleteFunc(slices.Clone(needs.Groups), func(work reconcile.Group) bool { return len(work.Place) == 0 })
	members := survivors(needs, allocs)
	if len(members) == 0 && p.hasStraggler(groups, allocs) {
		return
	}
	for order := 1; ; order++ {
		undo, short := p.checkpoint(needs, allocs), -1
		for i, work := range groups {
			if p.place(work); short < 0 && len(p.wants) > 0 {
				short = i
			}
		}
		over := p.gangOverQuota(groups)
		if short < 0 && over == nil {
			return
		}
		shortfalls, wants := p.plan.Shortfalls, p.wants
		if undo(); short <= 0 || order == maxOrders {
			p.awaitGang(groups, shortfalls, wants, over)
			break
		}
		// Those before it may have taken the only nodes that suit it.
		groups = slices.Concat(groups[short:short+1], groups[:short], groups[short+1:])
	}
	if broken(groups, members) {
		for _, alloc := range allocs {
			if members[alloc] {
				p.plan.Stop = append(p.plan.Stop, model.Stop{ID: alloc.ID, Reason: gangBroken, Replace: true})
			}
		}
	}
}

// checkpoint returns a function that takes back all placements made from now on.
func (p *planner) checkpoint(needs reconcile.Result, allocs []*model.Alloc) (undo func()) {
	plan := *p.plan
	p.plan.Rollout = maps.Clone(plan.Rollout)
	var spent budget
	if p.budget != nil {
		spent = *p.budget
	}
	return func() {
		p.placing.Finish()
		p.releaseClaims()
		if *p.plan, p.wants, p.asked = plan, nil, nil; p.budget != nil {
			*p.budget = spent
		}
		p.placing = p.ledger.Job(allocs, p.placing.Policy)
		for _, stop := range needs.Stop {
			p.placing.Stop(stop.Alloc)
		}
	}
}

func (p *planner) releaseClaims() {
	for _, claim := range p.claims {
		p.ledger.Release(claim)
	}
	clear(p.claims)
}

// gangOverQuota returns what the gang waits for if the quota does not allow what has been placed of it.
func (p *planner) gangOverQuota(groups []reconcile.Group) *want {
	yielding := slices.ContainsFunc(groups, func(work reconcile.Group) bool { return slices.ContainsFunc(work.Place, p.yields) })
	if exhausted := p.budget.exhausted(model.Usage{}, yielding); exhausted != nil && len(p.wants) == 0 {
		return &want{usage: p.budget.placed.Minus(p.budget.freed), yields: yielding, exhausted: exhausted}
	}
	return nil
}

// awaitGang records why none of a gang is placed, and what is to wake it.
func (p *planner) awaitGang(groups []reconcile.Group, shortfalls map[string]*model.Shortfall, short []want, over *want) {
	p.plan.Shortfalls, p.plan.Queued = map[string]*model.Shortfall{}, map[string]int{}
	for _, work := range groups {
		name, g := work.Spec.Name, p.group(work)
		p.gangSize += len(work.Place)
		switch {
		case over != nil:
			p.fallShort(work.Spec, g.Shortfall(false), len(work.Place))
			p.awaitQuota(name, over)
			continue
		case shortfalls[name] != nil:
			p.fallShort(work.Spec, shortfalls[name], len(work.Place))
		default:
			p.plan.Queued[name] += len(work.Place)
		}
		// Room for any group may let another fit, and with evictions so may room for less than one.
		w := want{node: g.Want(), lacking: 1}
		if evicts := p.placing.Tenants != nil; evicts {
			w.node = w.node.AnyRoom()
		} else if len(groups) == 1 && !slices.ContainsFunc(work.Place, stopsPrevious) {
			w = short[0]
		}
		p.wants = append(p.wants, w)
	}
	if over == nil {
		p.plan.Hold = &model.Hold{Kind: model.HeldForGang, Reason: fmt.Sprintf("is a gang, and waits until %s can be placed at once", english.Plural(p.gangSize, "allocation", ""))}
	}
}

func stopsPrevious(want reconcile.Place) bool { return want.Reason != "" && want.Previous.Live() }

// survivors returns the live allocations that are not being stopped in any case.
func survivors(needs reconcile.Result, allocs []*model.Alloc) map[*model.Alloc]bool {
	members := map[*model.Alloc]bool{}
	for _, alloc := range allocs {
		if alloc.Live() {
			members[alloc] = true
		}
	}
	for _, stop := range needs.Stop {
		delete(members, stop.Alloc)
	}
	return members
}

// A seat is a place for one member.
type seat struct {
	group string
	index uint32
	node  model.ID // in a system job
}

func seatOf(alloc *model.Alloc) seat {
	if alloc.Job.Type.PerNode() {
		return seat{group: alloc.Group, node: alloc.NodeID}
	}
	return seat{group: alloc.Group, index: alloc.Index}
}

// broken reports whether a gang lacks a member that it had. One that only waits to grow or to be updated is whole.
func broken(groups []reconcile.Group, members map[*model.Alloc]bool) bool {
	filled := map[seat]bool{}
	for alloc := range members {
		filled[seatOf(alloc)] = true
	}
	return slices.ContainsFunc(groups, func(work reconcile.Group) bool {
		return slices.ContainsFunc(work.Place, func(want reconcile.Place) bool {
			return want.Previous != nil && !want.Canary && !filled[seatOf(want.Previous)]
		})
	})
}

// hasStraggler reports whether a member has failed that its reschedule block does not let start with the others.
func (p *planner) hasStraggler(groups []reconcile.Group, allocs []*model.Alloc) bool {
	filled := map[seat]bool{}
	for _, work := range groups {
		for _, want := range work.Place {
			filled[seat{work.Spec.Name, want.Index, want.Node}] = true
		}
	}
	allocs = slices.DeleteFunc(slices.Clone(allocs), func(a *model.Alloc) bool { return a.Job.JobModifyIndex != p.job.JobModifyIndex || a.Canary })
	for _, alloc := range allocs {
		if p.job.Type.Finite() && alloc.Final() {
			filled[seatOf(alloc)] = true
		}
	}
	return !p.job.Type.PerNode() && slices.ContainsFunc(allocs, func(a *model.Alloc) bool {
		return a.Status == model.AllocFailed && a.Desired == model.DesiredRun && a.Next.IsZero() && !filled[seatOf(a)]
	})
}
