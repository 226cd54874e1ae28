package scheduler

import (
	"math"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/reconcile"
	"github.com/muster/muster/internal/store"
)

// A Rehearsal is what the scheduler would do first about a job.
type Rehearsal struct {
	Updates    map[string]*api.DesiredUpdates // by group
	Shortfalls map[string]*model.Shortfall
	Evicted    []*model.Alloc
}

// Rehearse plans a job in a state that need not be real, on a ledger of its own.
func Rehearse(state *store.Snapshot, job model.JobKey, now model.Instant) Rehearsal {
	p := newPlanner(state, job, ledgerOf(state), newRandom(), now)
	p.room = math.MaxInt
	if p.job.IsParent() { // show what each of its children would do
		child := *p.job.JobVersion
		child.Periodic, child.ParameterizedJob = nil, nil
		p.job = &model.Job{JobVersion: &child, Stamp: p.job.Stamp}
	}
	needs := p.decide()
	r := Rehearsal{Updates: map[string]*api.DesiredUpdates{}, Shortfalls: p.plan.Shortfalls}
	for _, group := range p.job.TaskGroups {
		r.of(group.Name)
	}
	touched := r.count(needs)
	for alloc := range store.AllocsByJob.Of(state, job) {
		if alloc.Live() && !touched[alloc] {
			r.of(alloc.Group).Ignore++
		}
	}
	for _, placed := range p.plan.Place {
		for _, id := range placed.Evict {
			r.of(placed.Group).Preemptions++
			r.Evicted = append(r.Evicted, store.Allocs.Get(state, id))
		}
	}
	return r
}

func (r *Rehearsal) of(group string) *api.DesiredUpdates {
	if r.Updates[group] == nil {
		r.Updates[group] = new(api.DesiredUpdates)
	}
	return r.Updates[group]
}

// count tallies the changes, and returns the allocations that they touch.
func (r *Rehearsal) count(needs reconcile.Result) map[*model.Alloc]bool {
	touched := map[*model.Alloc]bool{}
	for _, stop := range needs.Stop {
		if touched[stop.Alloc] = true; stop.Reason == reconcile.Migrating {
			r.of(stop.Alloc.Group).Migrate++
		} else {
			r.of(stop.Alloc.Group).Stop++
		}
	}
	for _, work := range needs.Groups {
		updates := r.of(work.Spec.Name)
		for _, alloc := range work.Update {
			touched[alloc] = true
			updates.InPlaceUpdate++
		}
		for _, want := range work.Place {
			switch touched[want.Previous] = true; {
			case want.Canary:
				updates.Canary++
			case want.Reason == reconcile.Updating:
				updates.DestructiveUpdate++
			case want.Reason == reconcile.Rescheduled:
				updates.RescheduleNow++
				fallthrough
			default:
				updates.Place++
			}
		}
	}
	return touched
}
