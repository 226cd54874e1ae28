package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func evalPages() []page {
	return []page{{Path: "/ui/evaluations", Allow: like(nomad("GET /v1/evaluations?namespace=*")), Show: show("evals", listEvals)}}
}

type evalRow struct {
	*model.Eval
	Created  model.Instant
	Unplaced []string
}

func listEvals(v *visit) (listing[evalRow], error) {
	if id := v.Query.Get("currentEval"); id != "" { // Nomad's link
		return listing[evalRow]{}, movedTo(v.with("currentEval", "", "q", id))
	}
	v.Head.Title = "Evaluations"
	mayRead := v.Grant.Permitted(acl.ReadJob)
	return v.evalTable(slices.DeleteFunc(slices.Collect(store.EvalsByAge.All(v.State)), func(e *model.Eval) bool { return !mayRead(e.Namespace) })), nil
}

func readJobEvals(v *visit, j jobState) (listing[evalRow], error) {
	return v.evalTable(store.EvalsByJob.List(v.State, j.Key())), nil
}

func (v *visit) evalTable(evals []*model.Eval) listing[evalRow] {
	f := v.filters("Filter by job, ID or cause")
	inState := v.choose(f, "status", "All statuses", "pending", "blocked", "complete", "failed", "canceled")
	evals = slices.DeleteFunc(evals, func(e *model.Eval) bool {
		return !inState(string(e.Status)) || f.Text != "" && !f.match(e.JobID, e.ID.String(), string(e.TriggeredBy))
	})
	slices.SortStableFunc(evals, func(a, b *model.Eval) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return list(v, f, evals, func(e *model.Eval) evalRow {
		return evalRow{e, model.Instant(e.CreateTime), unplaced(e.FailedTGAllocs)}
	},
		empty{Icon: "scroll-text", Title: "No evaluations", Text: "An evaluation is one look by the scheduler at a job."})
}

// unplaced puts the scheduler's counts in words, where there is no job in the state for package why to explain.
func unplaced(shortfalls map[string]*model.Shortfall) (lines []string) {
	for _, group := range slices.Sorted(maps.Keys(shortfalls)) {
		s := shortfalls[group]
		line := fmt.Sprintf("%s of %q cannot be placed.", count(s.CoalescedFailures+1, "allocation"), group)
		if s.NodesEvaluated == 0 {
			line += " No node in its pool and datacenters takes new work."
		}
		for _, what := range slices.Sorted(maps.Keys(s.DimensionExhausted)) {
			line += fmt.Sprintf(" No room on %s: %s.", count(s.DimensionExhausted[what], "node"), what)
		}
		for _, what := range slices.Sorted(maps.Keys(s.ConstraintFiltered)) {
			line += fmt.Sprintf(" Ruled out on %s: %s.", count(s.ConstraintFiltered[what], "node"), what)
		}
		lines = append(lines, line)
	}
	return lines
}
