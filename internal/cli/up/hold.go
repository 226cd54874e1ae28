package up

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
	"github.com/muster/muster/internal/model"
)

// guardDependencies tells of each that a job waits for, and returns when one is sure never to be met.
// All jobs have been submitted by now, so one that is missing will not come.
func (r *run) guardDependencies(ctx context.Context, job *api.Job) error {
	query := func(q *api.QueryOptions) ([]model.Hold, *api.QueryMeta, error) {
		q.Namespace = *job.Namespace
		return jobapi.Holds(r.api, *job.ID, q)
	}
	told := map[string]bool{}
	_, err := watch.Until(ctx, query, func(holds []model.Hold) bool {
		for _, hold := range slices.DeleteFunc(holds, func(hold model.Hold) bool { return hold.Kind != model.HeldByDependency }) {
			if hold.Stuck || hold.Standing == model.DependencyMissing {
				r.status.Styledf(output.Red, "==> Job %q cannot start: it %s", *job.ID, hold.Reason)
				return true
			}
			if !told[hold.Job] {
				told[hold.Job] = true
				r.status.Linef("==> Job %q waits for job %q to be %s", *job.ID, hold.Job, hold.Condition)
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	return notPlaced
}
