package up

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// isParent reports whether a job runs nothing itself, but has children that do.
func isParent(job *api.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// descends reports whether the job with an ID is one of a parent's children.
func descends(id string, job *api.Job) bool {
	return isParent(job) && strings.HasPrefix(id, *job.ID+"/")
}

// introduce says how to make a parent do something, since it would else sit silent.
func (r *run) introduce(job *api.Job) {
	switch {
	case job.IsParameterized():
		r.status.Linef("==> Job %q is parameterized. To run it: %s job dispatch -address=%s %[1]q", *job.ID, r.program, r.api.Address())
	case job.IsPeriodic():
		r.status.Linef("==> Job %q is periodic; its next launch: %s", *job.ID, output.NextLaunch(job, time.Now()))
		r.status.Linef("==> To launch it now: %s job periodic force -address=%s %q", r.program, r.api.Address(), *job.ID)
	}
}

// watchChildren tells of each child that waits or does not fit. Unlike a job from a file, one
// such does not end the run: the others may be at work.
func (r *run) watchChildren(ctx context.Context) error {
	told := map[string]bool{}
	_, err := watch.Until(ctx, everywhere(r.api.Evaluations().List), func(evals []*api.Evaluation) bool {
		for _, eval := range evals {
			child := slices.ContainsFunc(r.jobs, func(job *api.Job) bool { return descends(eval.JobID, job) })
			switch {
			case !child:
			case len(eval.FailedTGAllocs) > 0 && !told[eval.JobID]:
				told[eval.JobID] = true
				r.explain(output.Yellow, "does not fit at present", eval)
			case len(eval.FailedTGAllocs) == 0 && eval.Status == api.EvalStatusBlocked && !told[eval.ID]:
				told[eval.ID] = true
				r.status.Linef("==> Job %q %s", eval.JobID, eval.StatusDescription)
			}
		}
		return false
	})
	return err
}
