package runner

import "github.com/muster/muster/internal/model"

// Standing returns the allocation, and what the node would now report of it.
func (r *Runner) Standing() (*model.Alloc, model.AllocReport) {
	now, _ := r.look()
	report, _ := Report(&now.Record)
	return now.Alloc, report
}

// Retell has the allocation reported again. That goes by way of the disk, so that it overtakes no earlier report.
func (r *Runner) Retell() { r.update(func(*situation) {}) }
