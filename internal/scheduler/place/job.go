package place

import (
	"math/rand/v2"

	"github.com/muster/muster/internal/model"
)

// A Job is one job while a plan is made for it. It is valid until the ledger's next Job.
type Job struct {
	ledger *Ledger
	Policy

	all     census
	byGroup map[string]census
	// leaving has those that run beside their replacements, which take their part in a spread.
	leaving []*model.Alloc
	// lent is what the plan has taken out of the ledger, to give to its own placements.
	lent map[model.ID]Claim
}

// A Policy is how a job's allocations are placed.
type Policy struct {
	Algorithm model.Algorithm
	// Tenants lists a node's allocations, if the job may evict those of lower priority.
	Tenants func(node model.ID) []*model.Alloc
	// Patient lets it count on the room of any of the Tenants, for a job that will wait for them to end.
	Patient bool
	Rank    Rank
	Random  *rand.Rand
}

// A census counts a job's or a group's allocations on each node.
type census map[slot]int

func (c census) add(s slot, n int) {
	if c[s] += n; c[s] == 0 {
		delete(c, s)
	}
}

// Job begins a plan for a job that has these allocations. Call Finish after it.
func (l *Ledger) Job(allocs []*model.Alloc, policy Policy) *Job {
	l.trimFilters()
	j := &Job{ledger: l, Policy: policy, all: census{}, byGroup: map[string]census{}, lent: map[model.ID]Claim{}}
	for _, alloc := range allocs {
		if alloc.Live() {
			j.count(alloc.Group, l.slots[alloc.NodeID], 1)
		}
		if alloc.Leaving() && alloc.TaskGroup().StartsBeforeStop() {
			j.leaving = append(j.leaving, alloc)
		}
	}
	return j
}

func (j *Job) count(group string, s slot, n int) {
	j.all.add(s, n)
	j.census(group).add(s, n)
}

func (j *Job) census(group string) census {
	if j.byGroup[group] == nil {
		j.byGroup[group] = census{}
	}
	return j.byGroup[group]
}

// Stop lets the plan's placements have what an allocation holds. Other plans cannot:
// this one may yet be refused. It outdates any Group made before.
func (j *Job) Stop(alloc *model.Alloc) {
	if s := j.ledger.slots[alloc.NodeID]; alloc.Live() {
		j.count(alloc.Group, s, -1)
		j.lend(alloc)
	}
}

func (j *Job) lend(alloc *model.Alloc) {
	j.lent[alloc.ID] = ClaimOf(alloc)
	j.ledger.Release(j.lent[alloc.ID])
}

func (j *Job) takeBack(alloc *model.Alloc) {
	j.ledger.Hold(j.lent[alloc.ID])
	delete(j.lent, alloc.ID)
}

// Finish puts back what Stop took out. The placements stay held.
func (j *Job) Finish() {
	for _, claim := range j.lent {
		j.ledger.Hold(claim)
	}
}
