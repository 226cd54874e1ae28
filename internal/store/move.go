package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Moves holds the moves of each job's latest rebalance.
var Moves = define("moves", func(m *model.Move) model.MoveKey { return m.MoveKey }, model.MoveKey.Compare)

// The indexes of Moves.
var (
	MovesByJob = table.By(Moves, func(m *model.Move) model.JobKey { return m.JobKey }, model.JobKey.Compare)
	// OpenMoves holds those that have yet to end, in their order.
	OpenMoves = table.Where(Moves, func(m *model.Move) (model.MoveKey, bool) { return m.MoveKey, m.Open() }, model.MoveKey.Compare)
	// BegunMoves holds those that are under way, by the allocation that leaves.
	BegunMoves = table.Where(Moves, func(m *model.Move) (model.ID, bool) { return m.AllocID, m.Status == model.MoveBegun }, model.ID.Compare)
)

// leavers holds the allocations that wait for their replacements, by job.
var leavers = table.Where(Allocs, func(a *model.Alloc) (model.JobKey, bool) { return a.Job.Key(), a.Leaving() }, model.JobKey.Compare)

var _ = []*kind{
	command[*AddMoves]("rebalance.add", Operator),
	command[*CancelMoves]("rebalance.cancel", Operator),
	command[*AdvanceMoves]("rebalance.advance", Placement),
}

// AddMoves records some of a rebalance's moves, in place of those of its jobs' earlier rebalances.
type AddMoves struct{ Moves []model.Move }

func (c *AddMoves) apply(tx *Tx) error {
	for _, move := range c.Moves {
		if earlier := MovesByJob.First(tx, move.JobKey); earlier != nil && earlier.Rebalance != move.Rebalance {
			if err := CheckNoMoves(tx, move.JobKey); err != nil {
				return err
			}
			forgetMoves(tx, move.JobKey)
		}
		if job := Jobs.Get(tx, move.JobKey); job != nil {
			if move.Status = model.MoveWaiting; job.JobModifyIndex != move.JobModifyIndex {
				move.Status, move.StatusDescription = model.MoveDropped, jobChanged
			}
			Moves.Put(tx, &move)
		}
	}
	return nil
}

// CheckNoMoves refuses a job that is being rebalanced.
func CheckNoMoves(r table.Reader, job model.JobKey) error {
	for move := range MovesByJob.Of(r, job) {
		if move.Open() {
			return model.Conflictf("job %q is being rebalanced already: wait for that to end, or cancel it", job.JobID)
		}
	}
	return nil
}

func forgetMoves(tx *Tx, job model.JobKey) {
	for _, move := range MovesByJob.List(tx, job) {
		Moves.Delete(tx, move.MoveKey)
	}
}

// CancelMoves drops the moves of some jobs that have yet to end. What has moved stays moved.
type CancelMoves struct{ Jobs []model.JobKey }

func (c *CancelMoves) apply(tx *Tx) error {
	for _, job := range c.Jobs {
		dropMoves(tx, job, "the rebalance was canceled")
	}
	return nil
}

const jobChanged = "the job has changed"

func dropMoves(tx *Tx, job model.JobKey, why string) {
	evaluated := jobSet{}
	for _, move := range MovesByJob.List(tx, job) {
		endMove(tx, move, model.MoveDropped, why, evaluated)
	}
}

func endMove(tx *Tx, old *model.Move, status model.MoveStatus, why string, evaluated jobSet) {
	if old == nil || !old.Open() {
		return
	}
	move := new(*old)
	move.Status, move.StatusDescription = status, why
	if Moves.Put(tx, move); old.Status == model.MoveBegun {
		callOff(tx, Allocs.Get(tx, move.AllocID), evaluated)
	}
}

// callOff has an allocation stay that was leaving. The scheduler stops its replacement, unless that is healthy by then.
func callOff(tx *Tx, alloc *model.Alloc, evaluated jobSet) {
	if alloc != nil && alloc.Leaving() {
		editAlloc(tx, alloc.ID, func(alloc *model.Alloc) { alloc.Transition &^= model.HandOver })
		evaluated.evaluate(tx, alloc, model.AllocMoved)
	}
}

// AdvanceMoves begins and ends moves.
type AdvanceMoves struct{ Steps []MoveStep }

// A MoveStep takes one move to its next status.
type MoveStep struct {
	Move   model.MoveKey
	Status model.MoveStatus
	Alloc  model.ID `msg:",omitzero"`  // that is to leave
	Why    string   `msg:",omitempty"` // it is dropped
	Halts  bool     `msg:",omitempty"` // and so are its group's moves that wait
}

func (c *AdvanceMoves) apply(tx *Tx) error {
	evaluated := jobSet{}
	for _, step := range c.Steps {
		move, alloc := Moves.Get(tx, step.Move), Allocs.Get(tx, step.Alloc)
		switch {
		case step.Status != model.MoveBegun:
			if endMove(tx, move, step.Status, step.Why, evaluated); step.Halts && move != nil {
				haltGroup(tx, move)
			}
		case move != nil && move.Status == model.MoveWaiting && alloc != nil && alloc.Live():
			move = new(*move)
			move.Status, move.AllocID = model.MoveBegun, alloc.ID
			Moves.Put(tx, move)
			editAlloc(tx, alloc.ID, func(alloc *model.Alloc) { alloc.Transition |= model.HandOver })
			evaluated.evaluate(tx, alloc, model.AllocMoved)
		}
	}
	return nil
}

func haltGroup(tx *Tx, failed *model.Move) {
	for _, move := range MovesByJob.List(tx, failed.JobKey) {
		if move.Group == failed.Group && move.Status == model.MoveWaiting {
			endMove(tx, move, model.MoveDropped, "an earlier replacement did not become healthy", nil)
		}
	}
}

// followMoves ends a rebalance with the version that it was planned for, and has the
// scheduler hear of each verdict that an allocation may be waiting for to leave.
func followMoves(tx *Tx) {
	for _, change := range Jobs.Written(tx) {
		switch old, job := change.Old, change.New; {
		case job == nil:
			forgetMoves(tx, old.Key())
		case old != nil && old.JobModifyIndex != job.JobModifyIndex:
			dropMoves(tx, job.Key(), jobChanged)
		}
	}
	evaluated := jobSet{}
	for _, change := range Allocs.Written(tx) {
		old, alloc := cmp.Or(change.Old, change.New), change.Row()
		judged := old.Health != alloc.Health || !old.Serves() && alloc.Serves()
		// The end of a turn also lets a deployment go on.
		if judged && leavers.First(tx, alloc.Job.Key()) != nil ||
			old.Restarting() && !alloc.Restarting() && ActiveDeployments.First(tx, alloc.Job.Key()) != nil {
			evaluated.evaluate(tx, alloc, model.AllocMoved)
		}
	}
}
