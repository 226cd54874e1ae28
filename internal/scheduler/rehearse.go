package scheduler

import (
	"cmp"
	"math"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Rehearsal is what the scheduler would do first about a job, once any gate has opened.
type Rehearsal struct {
	Updates    map[string]model.GroupUpdates
	Shortfalls map[string]*model.Shortfall
	Hold       *model.Hold
	Evicted    []*model.Alloc
}

// Rehearse plans a job in a state that need not be real, but has the survey's nodes and allocations.
func (s Survey) Rehearse(state *store.Snapshot, job model.JobKey, now model.Instant) Rehearsal {
	p := newPlanner(state, job, s.ledger, newRandom(), now)
	p.room, p.gate, p.budget = math.MaxInt, nil, newBudget(store.AllowanceOf(state, job.Namespace))
	if p.job.IsParent() { // show what each of its children would do
		child := *p.job.JobVersion
		child.Periodic, child.ParameterizedJob = nil, nil
		p.job = &model.Job{JobVersion: &child, Stamp: p.job.Stamp}
	}
	needs := p.decide()
	r := Rehearsal{Updates: p.annotate(needs).ByGroup(), Shortfalls: p.plan.Shortfalls, Hold: p.plan.Hold}
	if p.gangSize > 0 {
		r.Hold = cmp.Or(p.layOut().stuck, r.Hold)
	}
	for _, placed := range p.plan.Place {
		for _, id := range placed.Evict {
			r.Evicted = append(r.Evicted, store.Allocs.Get(state, id))
		}
	}
	return r
}
