package place

import (
	"math/rand/v2"

	"github.com/muster/muster/internal/model"
)

// A Job is one job while a plan is made for it. It is valid until the ledger's next Job.
type Job struct {
	ledger    *Ledger
	spec      *model.JobSpec
	algorithm model.Algorithm
	random    *rand.Rand
	scope     []*filter // the nodes that the job is to be compared with at all

	all     census
	byGroup map[string]census
	// lent is what the plan has taken out of the ledger, to give to its own placements.
	lent map[model.ID]Claim
}

// A census counts a job's or a group's allocations on each node.
type census map[slot]int

func (c census) add(s slot, n int) {
	if c[s] += n; c[s] == 0 {
		delete(c, s)
	}
}

// Job begins a plan for a job that has these allocations. Call Finish after it.
func (l *Ledger) Job(spec *model.JobSpec, allocs []*model.Alloc, algorithm model.Algorithm, random *rand.Rand) *Job {
	l.trimFilters()
	j := &Job{
		ledger: l, spec: spec, algorithm: algorithm, random: random,
		scope: []*filter{l.pool(spec.NodePool), l.datacenters(spec.Datacenters)},
		all:   census{}, byGroup: map[string]census{}, lent: map[model.ID]Claim{},
	}
	for _, alloc := range allocs {
		if alloc.Live() {
			j.count(alloc.Group, l.slots[alloc.NodeID], 1)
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
// this one may yet be refused. Call it before Group.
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

// Finish puts back what Stop took out. The placements stay held.
func (j *Job) Finish() {
	for _, claim := range j.lent {
		j.ledger.Hold(claim)
	}
}
