package store

import (
	"fmt"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

var _ = command[*Plan]("plan", Placement)

// A Plan is the scheduler's decision about one job. The scheduler's ledger has
// reserved its capacity, so applying it checks only that what it read still holds.
type Plan struct {
	Job            model.JobKey
	JobModifyIndex uint64 // of the version that it read; 0 if there was none
	SnapshotIndex  uint64 // of the state that it read

	Place     []model.Placement `msg:",omitempty"`
	Update    []model.ID        `msg:",omitempty"` // to the current version, in place
	Stop      []model.Stop      `msg:",omitempty"`
	Followups []model.Followup  `msg:",omitempty"`

	// Evals are the evaluations that the plan answers. The first gets the credit.
	Evals  []model.ID
	Cancel []model.ID `msg:",omitempty"` // evaluations that it makes needless
	// More says that the rest did not fit in one entry, so the evaluations stay open.
	More       bool                        `msg:",omitempty"`
	Shortfalls map[string]*model.Shortfall `msg:",omitempty"`
	Fault      string                      `msg:",omitempty"` // why the scheduler could not decide
}

// Acts reports whether the plan changes any allocation.
func (p *Plan) Acts() bool { return len(p.Place)+len(p.Update)+len(p.Stop)+len(p.Followups) > 0 }

func (p *Plan) apply(tx *Tx) error {
	job := Jobs.Get(tx, p.Job)
	if err := p.check(tx, job); err != nil {
		return err
	}
	for _, stop := range p.Stop {
		editAlloc(tx, stop.ID, func(alloc *model.Alloc) {
			alloc.Desired, alloc.DesiredDescription, alloc.AllocModifyIndex = model.DesiredStop, stop.Reason, tx.Index
			if stop.Lost {
				alloc.Status = model.AllocLost
			}
		})
	}
	for _, id := range p.Update {
		editAlloc(tx, id, func(alloc *model.Alloc) {
			alloc.Job, alloc.EvalID, alloc.AllocModifyIndex = job.JobVersion, p.Evals[0], tx.Index
		})
	}
	for i := range p.Place {
		p.place(tx, job, &p.Place[i])
	}
	for _, followup := range p.Followups {
		eval := newEval(tx, job.JobVersion, model.AllocFailure)
		eval.WaitUntil, eval.PreviousEval, eval.StatusDescription = followup.At, p.Evals[0], "created for delayed rescheduling"
		Evals.Put(tx, eval)
		for _, id := range followup.Allocs {
			editAlloc(tx, id, func(alloc *model.Alloc) { alloc.FollowupEval = eval.ID })
		}
	}
	if !p.More {
		p.conclude(tx, job)
	}
	return nil
}

func (p *Plan) check(tx *Tx, job *model.Job) error {
	var current uint64
	if job != nil {
		current = job.JobModifyIndex
	}
	if current != p.JobModifyIndex {
		return fmt.Errorf("%w: job %s", ErrStale, p.Job.JobID)
	}
	for i := range p.Place {
		if node := Nodes.Get(tx, p.Place[i].NodeID); node == nil || node.ModifyIndex > p.SnapshotIndex {
			return fmt.Errorf("%w: node %s", ErrStale, p.Place[i].NodeID)
		}
	}
	for _, stop := range p.Stop {
		// Its node is back, and may have finished the work.
		if alloc := Allocs.Get(tx, stop.ID); stop.Lost && alloc != nil && alloc.ModifyIndex > p.SnapshotIndex {
			return fmt.Errorf("%w: allocation %s", ErrStale, stop.ID)
		}
	}
	return nil
}

func (p *Plan) place(tx *Tx, job *model.Job, placed *model.Placement) {
	Allocs.Put(tx, &model.Alloc{
		ID: placed.ID, NodeID: placed.NodeID, EvalID: p.Evals[0],
		Job: job.JobVersion, Group: job.Group(placed.Group).Name, Index: placed.Index,
		Ports: placed.Ports, Score: placed.Score, Previous: placed.Previous, Reschedules: placed.Reschedules,
		AllocModifyIndex: tx.Index, CreateTime: tx.Now, ModifyTime: tx.Now,
	})
	if !placed.Previous.IsZero() {
		editAlloc(tx, placed.Previous, func(previous *model.Alloc) { previous.Next = placed.ID })
	}
}

// conclude records the outcome, and leaves one blocked evaluation if any work waits for room.
func (p *Plan) conclude(tx *Tx, job *model.Job) {
	for _, id := range p.Cancel {
		editEval(tx, id, func(eval *model.Eval) {
			eval.Status, eval.StatusDescription = model.EvalCanceled, "canceled after more recent eval was processed"
		})
	}
	queued := map[string]int{}
	if job != nil {
		for _, group := range job.TaskGroups {
			if queued[group.Name] = 0; p.Shortfalls[group.Name] != nil {
				queued[group.Name] = p.Shortfalls[group.Name].CoalescedFailures + 1
			}
		}
	}
	var blocked model.ID
	if first := Evals.Get(tx, p.Evals[0]); len(p.Shortfalls) > 0 && first != nil {
		if blocked = first.ID; first.Status != model.EvalBlocked {
			eval := newEval(tx, job.JobVersion, model.QueuedAllocs)
			eval.Status, eval.StatusDescription = model.EvalBlocked, "created to place remaining allocations"
			eval.Priority, eval.PreviousEval, eval.FailedTGAllocs = first.Priority, first.ID, p.Shortfalls
			Evals.Put(tx, eval)
			blocked = eval.ID
		}
	}
	for _, id := range p.Evals {
		editEval(tx, id, func(eval *model.Eval) {
			eval.FailedTGAllocs, eval.QueuedAllocations, eval.SnapshotIndex = p.Shortfalls, queued, p.SnapshotIndex
			switch {
			case p.Fault != "":
				eval.Status, eval.StatusDescription = model.EvalFailed, p.Fault
			case id != blocked:
				eval.Status, eval.StatusDescription, eval.BlockedEval = model.EvalComplete, "", blocked
			}
		})
	}
}
