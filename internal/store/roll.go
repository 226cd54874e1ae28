package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// A rolling restart has no row of its own: it follows from the turns of its group's allocations.

// AwaitingTurn holds the allocations that are due a turn in a rolling restart, by job.
var AwaitingTurn = table.Where(Allocs, func(a *model.Alloc) (model.JobKey, bool) { return a.Job.Key(), a.Turn.Due() && a.Live() }, model.JobKey.Compare)

var _ = command[*GiveTurns]("alloc.turns", Placement)

// GiveTurns lets allocations take the changes of their templates, and restart.
type GiveTurns struct{ Allocs []model.ID }

func (c *GiveTurns) apply(tx *Tx) error {
	for _, id := range c.Allocs {
		if alloc := Allocs.Get(tx, id); alloc != nil && alloc.Live() && alloc.Turn.Due() {
			editAlloc(tx, id, func(alloc *model.Alloc) {
				alloc.Turn.Given, alloc.Turn.Open, alloc.AllocModifyIndex = tx.Index, true, tx.Index
			})
		}
	}
	return nil
}

// RollsOf returns the rolling restarts of a job's groups that are under way or halted.
func RollsOf(r table.Reader, key model.JobKey) (rolls []model.Roll) {
	job, allocs := Jobs.Get(r, key), AllocsByJob.List(r, key)
	if job == nil || job.Stop || !slices.ContainsFunc(allocs, func(a *model.Alloc) bool { return !a.Turn.IsZero() }) {
		return nil
	}
	// A seat's latest allocation speaks for it, and one that has ended only until it is replaced.
	latest := map[model.Seat]*model.Alloc{}
	for _, alloc := range allocs {
		other := latest[alloc.Seat()]
		if (alloc.Live() || awaitsSuccessor(r, job, alloc)) && (other == nil || other.CreateIndex < alloc.CreateIndex) {
			latest[alloc.Seat()] = alloc
		}
	}
	byGroup := map[string][]*model.Alloc{}
	for _, alloc := range slices.SortedFunc(maps.Values(latest), longestWaiting) {
		byGroup[alloc.Group] = append(byGroup[alloc.Group], alloc)
	}
	deployment := ActiveDeployments.First(r, key)
	for _, group := range job.TaskGroups {
		if roll := rollOf(group.Name, byGroup[group.Name], deployment); roll.Waiting+len(roll.Restarting)+len(roll.Failed) > 0 {
			rolls = append(rolls, roll)
		}
	}
	return rolls
}

// awaitsSuccessor reports whether an allocation has left a seat that is still to be filled.
func awaitsSuccessor(r table.Reader, job *model.Job, alloc *model.Alloc) bool {
	group := job.Group(alloc.Group)
	if group == nil || !alloc.Next.IsZero() || alloc.Dismissed() || alloc.Canary || !job.Owns(alloc) {
		return false
	}
	if job.Type.PerNode() {
		node := Nodes.Get(r, alloc.NodeID)
		return node != nil && node.Schedulable() && alloc.Job.JobModifyIndex == job.JobModifyIndex
	}
	return int(alloc.Index) < group.Count
}

// longestWaiting lets no allocation wait for ever, however often the templates change.
func longestWaiting(a, b *model.Alloc) int {
	return cmp.Or(cmp.Compare(a.Turn.Given, b.Turn.Given), cmp.Compare(a.Index, b.Index), a.ID.Compare(b.ID))
}

func rollOf(group string, allocs []*model.Alloc, deployment *model.Deployment) model.Roll {
	roll := model.Roll{Group: group, Status: model.RollRunning}
	var due []*model.Alloc
	busy := 0
	for _, alloc := range allocs {
		if alloc.Turn.Failed {
			roll.Failed = append(roll.Failed, alloc.ID)
		}
		if !alloc.Live() || alloc.Status == model.AllocUnknown {
			continue
		}
		_, judged := alloc.HealthRule()
		unsettled := judged && alloc.Health == model.HealthUnset || alloc.Transition.Has(model.Migrate|model.Replace)
		switch {
		case alloc.Restarting():
			roll.Restarting = append(roll.Restarting, alloc.ID)
		case alloc.Turn.Due() && alloc.Turn.Failed: // it is out of service as it is
			roll.Next = append(roll.Next, alloc.ID)
		case alloc.Turn.Due():
			roll.Waiting, due = roll.Waiting+1, append(due, alloc)
		}
		if alloc.Restarting() || unsettled {
			busy++
		}
	}
	switch {
	case len(roll.Failed) > 0:
		roll.Status = model.RollHalted
	case deploying(deployment, group):
		roll.Status = model.RollWaiting
	default:
		for _, alloc := range due {
			// A move that has begun is left to end, since it takes the change along.
			if update := alloc.TaskGroup().Update; update != nil && busy < update.MaxParallel && alloc.Next.IsZero() {
				roll.Next, busy = append(roll.Next, alloc.ID), busy+1
			}
		}
	}
	return roll
}

// deploying reports whether an active deployment, if any, is in the midst of replacing a group's allocations.
func deploying(d *model.Deployment, group string) bool {
	if d == nil || d.Status == model.DeploymentPaused {
		return false
	}
	g, covered := d.TaskGroups[group]
	return covered && !g.Done() && !g.Promotable()
}
