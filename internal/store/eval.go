package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// Evals holds the evaluations by ID.
var Evals = define("evals", func(e *model.Eval) model.ID { return e.ID }, model.ID.Compare)

// The indexes of Evals.
var (
	EvalsByAge = table.By(Evals, func(e *model.Eval) uint64 { return e.CreateIndex }, cmp.Compare[uint64])
	EvalsByJob = table.By(Evals, func(e *model.Eval) model.JobKey { return e.JobKey }, model.JobKey.Compare)
	// OpenEvals holds those that are pending or blocked, by job.
	OpenEvals = table.Where(Evals, func(e *model.Eval) (model.JobKey, bool) { return e.JobKey, e.Open() }, model.JobKey.Compare)
)

// newEval returns a pending evaluation of the job that the version belongs to, for the caller to put.
func newEval(tx *Tx, job *model.JobVersion, trigger model.Trigger) *model.Eval {
	if current := Jobs.Get(tx, job.Key()); current != nil {
		job = current.JobVersion
	}
	return &model.Eval{
		ID: tx.NewID(), JobKey: job.Key(), JobModifyIndex: job.JobModifyIndex, Type: job.Type, Priority: job.Priority,
		TriggeredBy: trigger, Status: model.EvalPending, CreateTime: int64(tx.Now), ModifyTime: int64(tx.Now),
	}
}

// editEval stores a changed copy of an evaluation, if it is still open.
func editEval(tx *Tx, id model.ID, edit func(*model.Eval)) {
	if old := Evals.Get(tx, id); old != nil && old.Open() {
		eval := new(*old)
		eval.ModifyTime = int64(tx.Now)
		edit(eval)
		Evals.Put(tx, eval)
	}
}

// A jobSet sees to it that one command has each job evaluated only once.
type jobSet map[model.JobKey]model.ID

// evaluate has an allocation's job evaluated.
func (s jobSet) evaluate(tx *Tx, alloc *model.Alloc, trigger model.Trigger) model.ID {
	key := alloc.Job.Key()
	if s[key].IsZero() {
		eval := newEval(tx, alloc.Job, trigger)
		if trigger == model.NodeUpdated || trigger == model.NodeDraining {
			eval.NodeID = alloc.NodeID
		}
		Evals.Put(tx, eval)
		s[key] = eval.ID
	}
	return s[key]
}
