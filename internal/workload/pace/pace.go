// Package pace takes allocations out of service a few at a time: for drains, rebalances
// and rolling restarts. They are one controller, so that no two spend the same allowance.
package pace

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxSteps keeps one command small.
const maxSteps = 2000

// Step is the controller's workload.Step.
func Step(state *store.Snapshot, now model.Instant) (store.Command, model.Instant) {
	p := pacer{state: state, jobs: map[model.JobKey]map[string]*group{}}
	drains, next := p.drains(now)
	if drains != nil {
		return drains, 0
	}
	if turns := p.turns(); turns != nil {
		return turns, 0
	}
	if moves := p.moves(); moves != nil {
		return moves, 0
	}
	return nil, next
}

type pacer struct {
	state *store.Snapshot
	jobs  map[model.JobKey]map[string]*group
}

// A group is what the pacer knows of the live allocations of one of a service's task groups, without its canaries.
type group struct {
	settled int                     // how many can be counted on, less those that this step takes
	halted  bool                    // by a failed rolling restart, whose change a replacement would have too
	staying map[uint32]*model.Alloc // by index
	leaving map[uint32]*model.Alloc
}

func (p *pacer) group(job model.JobKey, name string) *group {
	if p.jobs[job] == nil {
		p.survey(job)
	}
	groups := p.jobs[job]
	if groups[name] == nil {
		groups[name] = &group{staying: map[uint32]*model.Alloc{}, leaving: map[uint32]*model.Alloc{}}
	}
	return groups[name]
}

func (p *pacer) survey(job model.JobKey) {
	p.jobs[job] = map[string]*group{}
	for alloc := range store.AllocsByJob.Of(p.state, job) {
		switch g := p.group(job, alloc.Group); {
		case alloc.Canary:
		case alloc.Leaving():
			g.leaving[alloc.Index] = alloc
		case staying(alloc) && (g.staying[alloc.Index] == nil || alloc.Next.IsZero()):
			g.staying[alloc.Index] = alloc
		}
	}
	for _, g := range p.jobs[job] {
		for index, alloc := range g.staying {
			if settled(alloc) && g.leaving[index] == nil {
				g.settled++
			}
		}
	}
	for _, roll := range store.RollsOf(p.state, job) {
		p.group(job, roll.Group).halted = roll.Status == model.RollHalted
	}
}

// spares reports whether a service's migrate block lets an allocation go now, and counts it as gone if so.
func (p *pacer) spares(alloc *model.Alloc) bool {
	g, spec, parallel := p.group(alloc.Job.Key(), alloc.Group), alloc.TaskGroup(), 1
	if spec.Migrate != nil {
		parallel = spec.Migrate.MaxParallel
	}
	if g.halted || spec.Count-g.settled >= parallel {
		return false
	}
	g.settled--
	return true
}

func staying(alloc *model.Alloc) bool {
	return alloc.Live() && !alloc.Transition.Has(model.Migrate|model.Replace|model.HandOver)
}

// settled reports whether an allocation is past starting up. An unhealthy one is: waiting would not mend it.
func settled(alloc *model.Alloc) bool {
	update := alloc.TaskGroup().Update
	byHand := !alloc.Deployment.IsZero() && update != nil && update.HealthCheck == "manual"
	return alloc.Status == model.AllocRunning && (alloc.Health != model.HealthUnset || byHand) && !alloc.Restarting()
}

// turns returns the command that is due for the rolling restarts, or nil.
func (p *pacer) turns() *store.GiveTurns {
	var turns store.GiveTurns
	var last model.JobKey
	for alloc := range store.AwaitingTurn.All(p.state) {
		if job := alloc.Job.Key(); job != last {
			for _, roll := range store.RollsOf(p.state, job) {
				turns.Allocs = append(turns.Allocs, roll.Next...)
			}
			last = job
		}
	}
	if len(turns.Allocs) == 0 {
		return nil
	}
	turns.Allocs = turns.Allocs[:min(len(turns.Allocs), maxSteps)]
	return &turns
}
