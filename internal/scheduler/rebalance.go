package scheduler

import (
	"math/rand/v2"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
)

// A Rebalancing is the moves that would bring some jobs back to where a fresh placement aims.
type Rebalancing struct {
	Moves     []model.Move // in their order, and with no Rebalance yet
	Measures  []model.Measure
	LeftAlone []LeftAlone
}

// LeftAlone counts the allocations of a group that may not move, for one reason.
type LeftAlone struct {
	model.JobKey
	Group  string
	Reason string
	Allocs int
}

// Rebalance chooses moves for some jobs of one pool, on a ledger of its own.
func Rebalance(state *store.Snapshot, pool string, jobs []*model.Job) (r Rebalancing) {
	movable := map[*model.Alloc]bool{}
	for _, job := range jobs {
		r.sort(state, job, movable)
	}
	scope := place.Scope{
		Pool: pool, Movable: func(alloc *model.Alloc) bool { return movable[alloc] },
		Policy: place.Policy{Algorithm: store.SchedulerConfigOf(state, pool).SchedulerAlgorithm, Random: rand.New(rand.NewPCG(0, 0))},
	}
	for alloc := range store.AllocsByJob.All(state) {
		if alloc.Live() {
			scope.Allocs = append(scope.Allocs, alloc)
		}
	}
	var steps []place.Step
	steps, r.Measures = ledgerOf(state).Rebalance(scope)
	for i, step := range steps {
		alloc := step.Alloc
		r.Moves = append(r.Moves, model.Move{
			MoveKey: model.MoveKey{Number: i + 1}, JobKey: alloc.Job.Key(), JobModifyIndex: alloc.Job.JobModifyIndex,
			Group: alloc.Group, Index: alloc.Index, AllocID: alloc.ID, FromNodeID: step.From, ToNodeID: step.To, Aim: step.Aim, Status: model.MoveWaiting,
		})
	}
	return r
}

// sort finds which of a job's allocations may move, and counts the others.
func (r *Rebalancing) sort(state *store.Snapshot, job *model.Job, movable map[*model.Alloc]bool) {
	byGroup := map[string][]*model.Alloc{}
	for alloc := range store.AllocsByJob.Of(state, job.Key()) {
		if alloc.Live() {
			byGroup[alloc.Group] = append(byGroup[alloc.Group], alloc)
		}
	}
	if len(byGroup) == 0 {
		return
	}
	rolls := store.RollsOf(state, job.Key())
	for _, group := range job.TaskGroups {
		allocs := byGroup[group.Name]
		pinned := pin(job, group)
		if pinned == "" {
			pinned = unrest(state, job, group, allocs, rolls)
		}
		cordoned := 0
		for _, alloc := range allocs {
			if node := store.Nodes.Get(state, alloc.NodeID); pinned == "" && (node == nil || !node.Schedulable()) {
				cordoned++
			} else if pinned == "" {
				movable[alloc] = true
			}
		}
		switch {
		case pinned != "" && len(allocs) > 0:
			r.LeftAlone = append(r.LeftAlone, LeftAlone{job.Key(), group.Name, pinned, len(allocs)})
		case cordoned > 0:
			r.LeftAlone = append(r.LeftAlone, LeftAlone{job.Key(), group.Name, "their nodes are not eligible", cordoned})
		}
	}
}

// pin says why a group's allocations never move, if that is so.
func pin(job *model.Job, group *model.TaskGroup) string {
	switch {
	case job.Type.PerNode():
		return "a system job runs on every node"
	case job.Type.Finite():
		return "batch work would start over"
	case group.Migrate != nil && group.Migrate.MaxParallel == 0:
		return "their migrate block has a max_parallel of 0"
	case group.EphemeralDisk.Sticky && !group.EphemeralDisk.Migrate:
		return "their disks are sticky"
	}
	for label, block := range group.Volumes {
		if block.Sticky || block.PerAlloc || !model.RequestVolume(job.Namespace, label, block, 0).ReadOnly {
			return "their data is in host volumes"
		}
	}
	return ""
}

// unrest says why a group cannot be rebalanced just now, if that is so.
func unrest(state *store.Snapshot, job *model.Job, group *model.TaskGroup, allocs []*model.Alloc, rolls []model.Roll) string {
	if store.ActiveDeployments.First(state, job.Key()) != nil {
		return "a deployment is under way"
	}
	for _, roll := range rolls {
		if roll.Group == group.Name && roll.Status == model.RollHalted {
			return "a rolling restart has halted"
		}
	}
	for _, alloc := range allocs {
		switch {
		case alloc.Job.JobModifyIndex != job.JobModifyIndex:
			return "not all are of the job's latest version"
		case alloc.Status == model.AllocUnknown:
			return "some are out of reach"
		case alloc.Transition.Has(model.Migrate | model.Replace | model.HandOver):
			return "some are being replaced"
		}
	}
	if len(allocs) != group.Count {
		return "the group is not at its count"
	}
	if quota := store.AllowanceOf(state, job.Namespace); quota != nil && group.StartsBeforeStop() && len(allocs) > 0 && quota.Exhausted(allocs[0].Usage()) != nil {
		return "start_before_stop needs quota to spare"
	}
	return ""
}
