package scheduler

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/reconcile"
	"github.com/muster/muster/internal/store"
)

// A tally counts changes by group.
type tally struct {
	groups  model.Annotations
	places  map[string]int
	touched map[*model.Alloc]bool
}

// annotate counts all that the job needs, whether or not there is room for it in the fleet or in one plan.
func (p *planner) annotate(needs reconcile.Result) model.Annotations {
	t := tally{places: map[string]int{}, touched: map[*model.Alloc]bool{}}
	if p.job != nil {
		for _, group := range p.job.TaskGroups {
			t.group(group.Name)
		}
	}
	for _, stop := range needs.Stop {
		if stop.Reason == reconcile.Migrating {
			t.touch(stop.Alloc).Migrate++
		} else {
			t.touch(stop.Alloc).Stop++
		}
	}
	for _, alloc := range needs.Disconnect {
		t.touch(alloc).Disconnect++
	}
	for _, alloc := range needs.Reconnect {
		t.touch(alloc).Reconnect++
	}
	for _, followup := range needs.Followups {
		for _, id := range followup.Allocs {
			if alloc := store.Allocs.Get(p.state, id); alloc != nil && alloc.Status == model.AllocFailed {
				t.touch(alloc).RescheduleLater++
			}
		}
	}
	for _, work := range needs.Groups {
		t.work(work)
	}
	for _, placed := range p.plan.Place {
		t.group(placed.Group).Preemptions += uint32(len(placed.Evict))
	}
	for alloc := range store.AllocsByJob.Of(p.state, p.plan.Job) {
		if alloc.Live() && !t.touched[alloc] {
			t.group(alloc.Group).Ignore++
		}
	}
	return t.groups
}

func (t *tally) work(work reconcile.Group) {
	for _, alloc := range work.Update {
		t.touch(alloc).InPlaceUpdate++
	}
	updates := t.group(work.Spec.Name)
	for _, want := range work.Place {
		switch t.touched[want.Previous] = true; {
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

func (t *tally) touch(alloc *model.Alloc) *model.GroupUpdates {
	t.touched[alloc] = true
	return t.group(alloc.Group)
}

// group's result holds until the next call.
func (t *tally) group(name string) *model.GroupUpdates {
	i, known := t.places[name]
	if !known {
		i, t.places[name] = len(t.groups), len(t.groups)
		t.groups = append(t.groups, model.GroupUpdates{Group: name})
	}
	return &t.groups[i]
}
