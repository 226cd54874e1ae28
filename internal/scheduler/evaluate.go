package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxCoalesced is how many evaluations one plan may answer.
const maxCoalesced = 1000

// evaluate returns the plan for a job, or nil if it would say nothing new, and what is left waiting for room.
func (s *Scheduler) evaluate(key model.JobKey, now model.Instant) (plan *store.Plan, wants []want) {
	state := s.feed.Snapshot()
	p := newPlanner(state, key, s.ledger, s.random, now)
	t := s.queue.jobs[key]
	plan, p.rank, p.budget = p.plan, t.rank(), s.budget(key.Namespace, t.rank())
	first, backlog := p.answer(store.OpenEvals.List(state, key))
	if first == nil {
		s.followGang(p, t)
		return nil, nil
	}
	defer func() {
		maps.Copy(s.reserved, p.claims)
		s.quotas.reserve(key, p.budget)
		if fault := recover(); fault != nil {
			p.gangSize = 0
			s.followGang(p, t)
			s.unreserve(plan)
			plan, wants = failure(plan, fmt.Sprintf("a fault in muster: %v\n%s", fault, debug.Stack())), nil
		}
	}()
	needs := p.decide()
	s.followGang(p, t)
	if backlog {
		t.due = true
	}
	if first.Status == model.EvalBlocked && !plan.Acts() && p.wants != nil && reasonOf(first.Hold) == reasonOf(plan.Hold) {
		return nil, p.wants
	}
	if first.PlanAnnotations == nil { // or else this plan only goes on from another
		plan.Annotations = p.annotate(needs)
	}
	return plan, p.wants
}

func reasonOf(hold *model.Hold) string {
	if hold == nil {
		return ""
	}
	return hold.Reason
}

// answer has the plan answer the job's due evaluations, newest first, and cancel those
// that it makes needless. backlog says that there were too many for one plan.
func (p *planner) answer(open []*model.Eval) (first *model.Eval, backlog bool) {
	plan := p.plan
	slices.SortFunc(open, func(a, b *model.Eval) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	var due, blocked []*model.Eval
	for _, eval := range open {
		switch {
		case eval.Status == model.EvalBlocked:
			blocked = append(blocked, eval)
		case eval.WaitUntil <= p.now:
			due = append(due, eval)
		case eval.JobModifyIndex != plan.JobModifyIndex: // a new version does not wait
			plan.Cancel = append(plan.Cancel, eval.ID)
		default:
			p.pending[eval.ID] = true
		}
	}
	if len(due) == 0 && len(blocked) > 0 {
		due, blocked = blocked[:1], blocked[1:]
	}
	for _, eval := range blocked {
		plan.Cancel = append(plan.Cancel, eval.ID)
	}
	for _, eval := range due[:min(len(due), maxCoalesced)] {
		plan.Evals = append(plan.Evals, eval.ID)
	}
	if len(due) == 0 {
		return nil, false
	}
	return due[0], len(due) > maxCoalesced
}

// failure returns a plan that fails the evaluations of another, and does nothing else.
func failure(of *store.Plan, reason string) *store.Plan {
	return &store.Plan{Job: of.Job, JobModifyIndex: of.JobModifyIndex, SnapshotIndex: of.SnapshotIndex, Evals: of.Evals, Fault: reason}
}
