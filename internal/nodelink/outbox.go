package nodelink

import (
	"slices"

	"github.com/muster/muster/internal/model"
)

// maxReports keeps a message, and the log entry made of it, small.
const maxReports = 128

// An outbox holds the reports that no server has stored yet. One batch is in
// flight at a time, and those behind it coalesce.
type outbox struct {
	queued   map[model.ID]model.AllocReport
	inFlight []model.AllocReport
}

func (o *outbox) add(report model.AllocReport) {
	if o.queued == nil {
		o.queued = map[model.ID]model.AllocReport{}
	}
	o.queued[report.ID] = report
}

// take returns the next batch, or nothing while one is in flight.
func (o *outbox) take() []model.AllocReport {
	if len(o.inFlight) > 0 {
		return nil
	}
	for id, report := range o.queued {
		delete(o.queued, id)
		if o.inFlight = append(o.inFlight, report); len(o.inFlight) == maxReports {
			break
		}
	}
	return o.inFlight
}

func (o *outbox) holds(id model.ID) bool {
	_, queued := o.queued[id]
	return queued || slices.ContainsFunc(o.inFlight, func(report model.AllocReport) bool { return report.ID == id })
}

func (o *outbox) stored() { o.inFlight = nil }

// requeue takes back the batch of a stream that broke.
func (o *outbox) requeue() {
	for _, report := range o.inFlight {
		if _, newer := o.queued[report.ID]; !newer {
			o.add(report)
		}
	}
	o.inFlight = nil
}
