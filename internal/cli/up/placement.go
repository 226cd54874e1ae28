package up

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// guardPlacement returns when the job is sure never to be placed. No node will
// join, so only the end of batch work can make room.
func (r *run) guardPlacement(ctx context.Context, job *api.Job) error {
	evals := func(q *api.QueryOptions) ([]*api.Evaluation, *api.QueryMeta, error) {
		q.Namespace = *job.Namespace
		return r.api.Jobs().Evaluations(*job.ID, q)
	}
	for {
		var failure *api.Evaluation
		_, err := watch.Until(ctx, evals, func(evals []*api.Evaluation) bool {
			failure = standingFailure(evals)
			return failure != nil
		})
		if err != nil {
			return err
		}
		if failure.Status == api.EvalStatusFailed {
			return fmt.Errorf("scheduling job %q: %s", *job.ID, failure.StatusDescription)
		}
		lastEnd, err := r.awaitBatchWork(ctx, failure)
		if err != nil {
			return err
		}
		if lastEnd < failure.CreateIndex {
			r.explain(output.Red, "cannot be placed on this machine", failure)
			return notPlaced
		}
		// The blocked evaluation does not show whether it has seen the room that was made; a new one has.
		options := (&api.WriteOptions{Namespace: *job.Namespace}).WithContext(ctx)
		if _, _, err := r.api.Jobs().ForceEvaluate(*job.ID, options); err != nil {
			return err
		}
	}
}

// standingFailure returns the evaluation that says why a job is held up, or nil if
// it is not or the scheduler is still at work. The evaluations come newest first.
func standingFailure(evals []*api.Evaluation) *api.Evaluation {
	if len(evals) > 0 && evals[0].Status == api.EvalStatusFailed {
		return evals[0]
	}
	// A system job does not wait for room as others do, so only its last try counts.
	if len(evals) > 0 && onEveryNode(evals[0].Type) && evals[0].Status == api.EvalStatusComplete && len(evals[0].FailedTGAllocs) > 0 {
		return evals[0]
	}
	var failure *api.Evaluation
	blocked := false
	for _, eval := range evals {
		switch {
		case eval.Status == api.EvalStatusPending:
			return nil
		case eval.Status == api.EvalStatusBlocked:
			blocked = true
		case failure == nil && eval.Status == api.EvalStatusComplete && len(eval.FailedTGAllocs) > 0:
			failure = eval
		}
	}
	if !blocked {
		return nil
	}
	return failure
}

// awaitBatchWork waits until no batch allocation runs, and returns the index at
// which an allocation last ended.
func (r *run) awaitBatchWork(ctx context.Context, failure *api.Evaluation) (lastEnd uint64, err error) {
	told := false
	allocs, err := watch.Until(ctx, r.allocs(), func(allocs []*api.AllocationListStub) bool {
		busy := slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool { return isBatch(a.JobType) && !watch.Ended(a) })
		if busy && !told {
			r.explain(output.Yellow, "waits for batch work to end", failure)
			told = true
		}
		return !busy
	})
	for _, alloc := range allocs {
		if watch.Ended(alloc) {
			lastEnd = max(lastEnd, alloc.ModifyIndex)
		}
	}
	return lastEnd, err
}

func (r *run) explain(style output.Style, verdict string, failure *api.Evaluation) {
	lines := []string{fmt.Sprintf("==> Job %q %s", failure.JobID, verdict)}
	holds, _, _ := jobapi.Holds(r.api, failure.JobID, &api.QueryOptions{Namespace: failure.Namespace}) // they only add detail
	for _, hold := range holds {
		lines = append(lines, "It "+hold.Reason)
	}
	for _, group := range output.Keys(failure.FailedTGAllocs) {
		lines = append(lines, output.Shortfall(group, failure.FailedTGAllocs[group], "    "))
	}
	r.status.Styledf(style, "%s", strings.Join(lines, "\n    "))
}
