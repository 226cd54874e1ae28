package runner

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// Report sums up a record for the servers. The status is terminal only when
// every task is dead, since it tells them that the room is free. There is no
// news of an allocation that they count as ended and that never ran here.
func Report(record *state.Record) (_ model.AllocReport, news bool) {
	report := model.AllocReport{
		ID: record.Alloc.ID, Health: record.Health, Deployment: record.Alloc.Deployment, Services: registrations(record), Network: record.Network,
		Turn: turnReport(record),
	}
	now := situation{Record: *record}
	failed, running := false, false
	for _, t := range record.Tasks {
		report.Tasks = append(report.Tasks, t.State)
		failed, running = failed || t.State.Failed, running || t.State.State == model.TaskRunning
	}
	switch {
	case now.finished() && failed:
		report.Status = model.AllocFailed
	case now.finished():
		report.Status = model.AllocComplete
	case running:
		report.Status = model.AllocRunning
	}
	return report, now.begun() || !record.Alloc.Status.Terminal()
}

// registrations is what the servers are told of a record's services.
func registrations(record *state.Record) (all []model.Registration) {
	for _, service := range record.Services {
		if r := service.Registration; service.Fault == "" {
			for _, check := range service.Checks {
				r.Checks = append(r.Checks, check.State)
			}
			all = append(all, r)
		}
	}
	return all
}

func turnReport(record *state.Record) model.TurnReport {
	report := model.TurnReport{Given: record.Turn.Given, Health: record.Turn.Health}
	for _, t := range record.Tasks {
		if t.State.Failed { // the allocation is ending
			report.Wanted = false
			break
		}
		report.Wanted = report.Wanted || t.WantsTurn && t.State.State != model.TaskDead
	}
	return report
}

// Standing returns the allocation, and what the node would now report of it.
func (r *Runner) Standing() (*model.Alloc, model.AllocReport) {
	now, _ := r.look()
	report, _ := Report(&now.Record)
	return now.Alloc, report
}

// Retell has the allocation reported again. That goes by way of the disk, so that it overtakes no earlier report.
func (r *Runner) Retell() { r.update(func(*situation) {}) }
