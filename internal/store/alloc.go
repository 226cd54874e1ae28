package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Allocs holds the allocations by ID.
var Allocs = define("allocs", func(a *model.Alloc) model.ID { return a.ID }, model.ID.Compare)

// The indexes of Allocs.
var (
	AllocsByAge  = table.By(Allocs, func(a *model.Alloc) uint64 { return a.CreateIndex }, cmp.Compare[uint64])
	AllocsByJob  = table.By(Allocs, func(a *model.Alloc) model.JobKey { return a.Job.Key() }, model.JobKey.Compare)
	AllocsByNode = table.By(Allocs, func(a *model.Alloc) model.ID { return a.NodeID }, model.ID.Compare)
)

var _ = command[*ReportAllocs]("alloc.report", NodeState)

// editAlloc stores a changed copy of an allocation, if it still exists.
func editAlloc(tx *Tx, id model.ID, edit func(*model.Alloc)) {
	if old := Allocs.Get(tx, id); old != nil {
		alloc := new(*old)
		alloc.ModifyTime = tx.Now
		if edit(alloc); alloc.Status.Terminal() && !old.Status.Terminal() {
			alloc.EndTime = tx.Now
		}
		Allocs.Put(tx, alloc)
	}
}

// ReportAllocs records what a node says of its allocations, and has those that ended too soon replaced.
type ReportAllocs struct {
	Node    model.ID
	Reports []model.AllocReport
}

func (c *ReportAllocs) apply(tx *Tx) error {
	evaluated := map[model.JobKey]bool{}
	for _, report := range c.Reports {
		old := Allocs.Get(tx, report.ID)
		if old == nil || old.NodeID != c.Node || report.Status > model.AllocFailed {
			continue
		}
		editAlloc(tx, report.ID, func(alloc *model.Alloc) {
			// An end is final: the capacity may already be another's.
			if alloc.Tasks = report.Tasks; !old.Status.Terminal() {
				alloc.Status = report.Status
			}
		})
		finished := report.Status == model.AllocComplete && old.Job.Type.Finite()
		if key := old.Job.Key(); old.Live() && report.Status.Terminal() && !finished && !evaluated[key] {
			evaluated[key] = true
			Evals.Put(tx, newEval(tx, old.Job, model.AllocFailure))
		}
	}
	return nil
}
