package store

import (
	"cmp"
	"unique"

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

var _ = []*kind{
	command[*ReportAllocs]("alloc.report", NodeState),
	command[*StopAlloc]("alloc.stop", Operator),
}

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
	evaluated := jobSet{}
	for _, report := range c.Reports {
		old := Allocs.Get(tx, report.ID)
		if old == nil || old.NodeID != c.Node || report.Status > model.AllocFailed || report.Status == model.AllocUnknown || report.Health > model.Unhealthy {
			continue
		}
		editAlloc(tx, report.ID, func(alloc *model.Alloc) {
			// An end is final: the capacity may already be another's.
			if alloc.Tasks = shareWords(report.Tasks); !old.Status.Terminal() {
				alloc.Status = report.Status
			}
			alloc.Network, alloc.Turn = report.Network, alloc.Turn.After(report.Turn)
			register(tx, alloc, report.Services)
			if judges(&report, old) {
				alloc.Health, alloc.HealthTime = report.Health, tx.Now
			}
		})
		finished := report.Status == model.AllocComplete && old.Job.Type.Finite()
		switch {
		case !old.Live():
		case old.Status == model.AllocUnknown:
			evaluated.evaluate(tx, old, model.Reconnected)
		case report.Status.Terminal() && !finished && !old.Job.Type.PerNode(): // that has no other node to try
			evaluated.evaluate(tx, old, model.AllocFailure)
		}
	}
	return nil
}

// shareWords keeps one copy of the words that most allocations' tasks repeat.
func shareWords(tasks []model.TaskState) []model.TaskState {
	for i := range tasks {
		task := &tasks[i]
		task.Name, task.State = shared(task.Name), shared(task.State)
		for j := range task.Events {
			event := &task.Events[j]
			event.Type, event.Message = shared(event.Type), shared(event.Message)
		}
	}
	return tasks
}

func shared(word string) string { return unique.Make(word).Value() }

// judges reports whether a report brings the verdict that an allocation is waiting for.
func judges(report *model.AllocReport, alloc *model.Alloc) bool {
	return report.Health != model.HealthUnset && alloc.Health == model.HealthUnset && report.Deployment == alloc.Deployment
}

// IsNews reports whether storing a report would change anything.
func IsNews(r table.Reader, report *model.AllocReport) bool {
	alloc := Allocs.Get(r, report.ID)
	return alloc != nil && (judges(report, alloc) || alloc.Turn.After(report.Turn) != alloc.Turn || !report.Equal(&model.AllocReport{
		ID: alloc.ID, Status: alloc.Status, Tasks: alloc.Tasks, Services: alloc.Services, Network: alloc.Network,
		Health: report.Health, Deployment: report.Deployment, Turn: report.Turn,
	}))
}

// StopAlloc has an allocation stopped and replaced.
type StopAlloc struct {
	ID              model.ID
	NoShutdownDelay bool

	EvalID model.ID `msg:"-"`
}

func (c *StopAlloc) apply(tx *Tx) error {
	alloc := Allocs.Get(tx, c.ID)
	if alloc == nil {
		return model.NotFoundf("Unknown allocation %q", c.ID)
	}
	asked := model.Replace
	if c.NoShutdownDelay {
		asked |= model.NoShutdownDelay
	}
	transition(tx, []*model.Alloc{alloc}, asked, (*model.Alloc).Live)
	c.EvalID = jobSet{}.evaluate(tx, alloc, model.AllocStopped)
	return nil
}

// transition asks something of those of the allocations that pass the test.
func transition(tx *Tx, allocs []*model.Alloc, asked model.Transition, test func(*model.Alloc) bool) {
	for _, alloc := range allocs {
		if test(alloc) {
			editAlloc(tx, alloc.ID, func(alloc *model.Alloc) { alloc.Transition |= asked })
		}
	}
}

// forceReschedule has a job's failed allocations replaced at its next evaluation.
func forceReschedule(tx *Tx, job model.JobKey) {
	transition(tx, AllocsByJob.List(tx, job), model.ForceReschedule, func(alloc *model.Alloc) bool {
		return alloc.Status == model.AllocFailed && alloc.Desired == model.DesiredRun && alloc.Next.IsZero()
	})
}

// skipShutdownDelay lets a job's allocations stop without their shutdown_delay.
func skipShutdownDelay(tx *Tx, job model.JobKey) {
	transition(tx, AllocsByJob.List(tx, job), model.NoShutdownDelay, (*model.Alloc).Live)
}
