package scheduler

import (
	"math/rand/v2"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
)

// A Trial asks what would fit if a job or the fleet were different. It has a ledger of its own, and evicts nothing.
type Trial struct {
	state  *store.Snapshot
	ledger *place.Ledger
	job    *model.Job
	allocs []*model.Alloc
}

// NewTrial begins trials of one job.
func NewTrial(state *store.Snapshot, job *model.Job) *Trial {
	return &Trial{state, ledgerOf(state), job, store.AllocsByJob.List(state, job.Key())}
}

func (t *Trial) begin(spec *model.JobSpec) *place.Job {
	return t.ledger.Job(t.allocs, place.Policy{
		Algorithm: store.SchedulerConfigOf(t.state, spec.NodePool).SchedulerAlgorithm,
		Random:    rand.New(rand.NewPCG(0, 0)), // so that the same state gets the same answer
	})
}

// Group shows one of the job's groups as it stands, until the next trial.
func (t *Trial) Group(group *model.TaskGroup) *place.Group {
	return t.begin(&t.job.JobSpec).Group(&t.job.JobSpec, group)
}

// SetNode has later trials see a node as it is given.
func (t *Trial) SetNode(node *model.Node) { t.ledger.SetNode(node) }

// Fits reports whether all of a group would be placed, if it were as the spec has it.
func (t *Trial) Fits(spec *model.JobSpec, group *model.TaskGroup) bool {
	placing := t.begin(spec)
	defer placing.Finish()
	var requests []place.Request
	done := map[uint32]bool{}
	deployment := store.CurrentDeployment(t.state, t.job)
	canaries := deployment != nil && deployment.Active() && deployment.TaskGroups[group.Name].AwaitsPromotion()
	for _, alloc := range t.allocs {
		switch {
		case alloc.Group != group.Name:
		case alloc.Live() && (!canaries || alloc.Canary): // canaries need room beside the others
			placing.Stop(alloc)
		case spec.Type == model.Batch && t.job.Owns(alloc) && alloc.Final():
			done[alloc.Index] = true
		}
	}
	g, count := placing.Group(spec, group), group.Count
	if canaries {
		count = deployment.TaskGroups[group.Name].DesiredCanaries
	}
	if spec.Type.PerNode() {
		for _, node := range g.Targets() {
			requests = append(requests, place.Request{Only: node})
		}
	} else {
		for index := range uint32(count) {
			if !done[index] {
				requests = append(requests, place.Request{Index: index})
			}
		}
	}

	var held []place.Claim
	for _, request := range requests {
		choice, ok := g.Place(request)
		if !ok {
			break
		}
		held = append(held, choice.Claim)
	}
	for _, claim := range held {
		t.ledger.Release(claim)
	}
	return len(held) == len(requests) && len(held) > 0
}
