package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/scheduler/reconcile"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// Smaller jobs would take each bit of room as it came free, so in each node pool the first
// waiting gang that could ever fit is a keeper: the room that it is to have is set aside.
// Keeps are only the leader's memory. The next one plans in the same order, and makes its own.

// keepLife is how long a keep stands before its gang is laid out again, since a service may have come or gone.
const keepLife = time.Minute

// A gang is a job of that kind while it waits.
type gang struct {
	*ticket
	pool    string
	size    int
	judged  model.Instant // when it was last laid out, or 0 if that is due
	stuck   *model.Hold
	keep    *place.Keep // nil unless it is a keeper
	charge  charge      // what a keeper keeps of its quota
	version uint64
}

// A layout is where a gang would go once other work had ended.
type layout struct {
	claims []place.Claim
	charge charge
	// stuck says why there is no such place.
	stuck *model.Hold
}

// An outlook says which of the others' allocations to take as gone.
type outlook func(*model.Alloc) bool

// layOut finds a place for the gang that a planner could not place. It waits for batch work
// alone if that will do, and otherwise for anything but system jobs.
func (p *planner) layOut() layout {
	var hold *model.Hold
	for _, gone := range []outlook{
		func(a *model.Alloc) bool { return a.Job.Type.Finite() },
		func(a *model.Alloc) bool { return a.Job.Type != model.System },
	} {
		trial := newPlanner(p.state, p.plan.Job, p.ledger, p.random, p.now)
		trial.job, trial.gate, trial.pending, trial.outlook = p.job, p.gate, p.pending, gone
		if p.budget != nil {
			trial.budget = &budget{Allowance: model.Allowance{Quota: p.budget.Quota, Limit: p.budget.Limit}}
			for alloc := range store.AllocsByJob.Of(p.state, p.plan.Job) {
				trial.budget.Used = trial.budget.Used.Plus(alloc.Usage())
			}
		}
		trial.decide()
		var found layout
		for _, placed := range trial.plan.Place {
			found.claims = append(found.claims, trial.claims[placed.ID])
		}
		trial.releaseClaims()
		if hold = trial.plan.Hold; hold == nil {
			if b := trial.budget; b != nil {
				found.charge = charge{b.Quota, b.placed}
			}
			return found
		}
	}
	reason := fmt.Sprintf("is a gang, and %s would not fit at once even if all other work ended", english.Plural(p.gangSize, "allocation", ""))
	if hold.Kind == model.HeldByQuota {
		reason = "is a gang that is larger than its quota, and " + hold.Reason
	}
	return layout{stuck: &model.Hold{Kind: hold.Kind, Quota: hold.Quota, Stuck: true, Reason: reason}}
}

// foresee has the placer count as free what the planner's outlook says will end, and pick the nodes where least has to.
func (p *planner) foresee(policy *place.Policy) {
	policy.Patient, policy.Tenants = true, func(node model.ID) []*model.Alloc {
		return slices.DeleteFunc(store.AllocsByNode.List(p.state, node), func(a *model.Alloc) bool { return !p.outlook(a) })
	}
}

// yields reports whether a placement must leave the room that is kept for a gang. What keeps a running job going need not.
func (p *planner) yields(want reconcile.Place) bool {
	return want.Previous == nil && !want.Canary && p.job.Type != model.System && p.outlook == nil
}

// choose has even a placement that need not yield do so, where that costs it neither its disk nor anybody an eviction.
func (p *planner) choose(g *place.Group, request place.Request) (place.Choice, bool) {
	if p.ledger.Keeping() && !request.Yields && request.Prefer.IsZero() && request.Only.IsZero() && g.Tenants == nil {
		elsewhere := request
		elsewhere.Yields = true
		if choice, ok := g.Place(elsewhere); ok {
			return choice, true
		}
	}
	return g.Place(request)
}

// followGang takes note of how a job's evaluation left it, and completes the plan's hold.
func (s *Scheduler) followGang(p *planner, t *ticket) {
	g := s.gangs[t.job]
	if g != nil && (p.gangSize != g.size || p.plan.JobModifyIndex != g.version) {
		delete(s.gangs, t.job)
		s.unkeep(g)
		defer s.nominate(g.pool)
		g = nil
	}
	if p.gangSize == 0 {
		return
	}
	if g == nil {
		g = &gang{ticket: t, pool: p.job.NodePool, size: p.gangSize, version: p.plan.JobModifyIndex}
		s.gangs[t.job] = g
	}
	keeper := s.keepers[g.pool]
	first := keeper == nil || keeper == g || before(t, keeper.ticket)
	if g.judged == 0 || g.stuck == nil && first && (keeper != g || g.keep.Rank != t.rank()) {
		s.unkeep(g)
		found := s.layOut(p)
		if g.stuck, g.judged = found.stuck, p.now; first && g.stuck == nil {
			s.keep(g, found)
		}
		s.nominate(g.pool)
	}
	switch {
	case g.stuck != nil:
		p.plan.Hold, p.wants = g.stuck, []want{} // only another fleet or quota is worth a try
	case g.keep != nil:
		p.plan.Hold.Keeps = true
		p.plan.Hold.Reason += "; room is kept for it as it comes free"
	}
}

// layOut takes the placements in flight as gone, since the state does not list them among the nodes' tenants yet.
func (s *Scheduler) layOut(p *planner) layout {
	for _, claim := range s.reserved {
		s.ledger.Release(claim)
	}
	defer func() {
		for _, claim := range s.reserved {
			s.ledger.Hold(claim)
		}
	}()
	return p.layOut()
}

func (s *Scheduler) keep(g *gang, found layout) {
	if displaced := s.keepers[g.pool]; displaced != nil {
		s.unkeep(displaced)
		s.queue.retry(displaced.job)
	}
	g.keep, g.charge = &place.Keep{Rank: g.rank(), Claims: found.claims}, found.charge
	s.keepers[g.pool] = g
	s.ledger.Keep(g.keep)
}

func (s *Scheduler) unkeep(g *gang) {
	if g.keep == nil {
		return
	}
	s.ledger.Unkeep(g.keep)
	for _, claim := range g.keep.Claims {
		s.queue.roomOn(claim.Node)
	}
	delete(s.keepers, g.pool)
	g.keep = nil
}

// nominate has the gang tried again that should be a pool's keeper, if that has none.
func (s *Scheduler) nominate(pool string) {
	if s.keepers[pool] != nil {
		return
	}
	var first *gang
	for _, g := range s.gangs {
		if g.pool == pool && g.stuck == nil && (first == nil || before(g.ticket, first.ticket)) {
			first = g
		}
	}
	if first != nil {
		s.queue.retry(first.job)
	}
}

// renewKeeps has the keepers tried again whose keeps are old.
func (s *Scheduler) renewKeeps(now model.Instant) {
	for _, g := range s.keepers {
		if now.Sub(g.judged) >= keepLife {
			g.judged = 0
			s.queue.retry(g.job)
		}
	}
}

// reconsiderGangs is for a change to what could ever fit. The gangs that are neither stuck nor keepers are laid out when their turn comes.
func (s *Scheduler) reconsiderGangs() {
	for _, g := range s.gangs {
		if g.keep != nil || g.stuck != nil {
			g.judged = 0
			s.queue.retry(g.job)
		}
	}
}

// fleetChanged reports whether a commit changes the nodes, or the system jobs that stay on them.
func fleetChanged(commit *table.Commit) bool {
	return slices.ContainsFunc(store.Nodes.Changes(commit), func(c table.Change[*model.Node]) bool {
		return c.Old == nil || c.New == nil || c.Old.Schedulable() != c.New.Schedulable() || !c.Old.Equal(&c.New.Fingerprint)
	}) || slices.ContainsFunc(store.Allocs.Changes(commit), func(c table.Change[*model.Alloc]) bool {
		return c.Row().Job.Type == model.System && (c.Old != nil && c.Old.Live()) != (c.New != nil && c.New.Live())
	})
}
