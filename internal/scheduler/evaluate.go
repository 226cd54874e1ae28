package scheduler

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/scheduler/reconcile"
	"github.com/muster/muster/internal/store"
)

// planSize is about how many bytes a plan may have. A huge job takes several, so it
// holds up neither the log nor the jobs behind it.
const planSize = 256 << 10

// maxCoalesced is how many evaluations one plan may answer.
const maxCoalesced = 1000

// evaluate returns the plan for a job, or nil if it would say nothing new, and what is left waiting for room.
func (s *Scheduler) evaluate(key model.JobKey, now model.Instant) (plan *store.Plan, wants []place.Want) {
	state := s.feed.Snapshot()
	job := store.Jobs.Get(state, key)
	plan = &store.Plan{Job: key, SnapshotIndex: state.Index}
	if job != nil {
		plan.JobModifyIndex = job.JobModifyIndex
	}
	first, backlog := answer(plan, store.OpenEvals.List(state, key), now)
	if first == nil {
		return nil, nil
	}
	defer func() {
		if fault := recover(); fault != nil {
			s.unreserve(plan)
			plan, wants = failure(plan, fmt.Sprintf("a fault in muster: %v\n%s", fault, debug.Stack())), nil
		}
	}()
	p := planner{Scheduler: s, plan: plan}
	p.decide(state, job, now)
	if backlog {
		s.queue.jobs[key].due = true
	}
	if first.Status == model.EvalBlocked && !plan.Acts() && len(p.wants) > 0 {
		return nil, p.wants
	}
	return plan, p.wants
}

// answer has the plan answer the job's due evaluations, newest first, and cancel those
// that it makes needless. backlog says that there were too many for one plan.
func answer(plan *store.Plan, open []*model.Eval, now model.Instant) (first *model.Eval, backlog bool) {
	slices.SortFunc(open, func(a, b *model.Eval) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	var due, blocked []*model.Eval
	for _, eval := range open {
		switch {
		case eval.Status == model.EvalBlocked:
			blocked = append(blocked, eval)
		case eval.WaitUntil <= now:
			due = append(due, eval)
		case eval.JobModifyIndex != plan.JobModifyIndex: // a new version does not wait
			plan.Cancel = append(plan.Cancel, eval.ID)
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

// A planner fills in one plan.
type planner struct {
	*Scheduler
	plan  *store.Plan
	size  int
	wants []place.Want
}

// fits reports whether the plan has room for one more item, and counts it.
func (p *planner) fits(size int) bool {
	p.plan.More = p.plan.More || p.size > planSize
	p.size += size
	return !p.plan.More
}

func (p *planner) decide(state *store.Snapshot, job *model.Job, now model.Instant) {
	allocs := store.AllocsByJob.List(state, p.plan.Job)
	todo := reconcile.Job(reconcile.Input{
		Job: job, Allocs: allocs, Now: now,
		Node: func(id model.ID) *model.Node { return store.Nodes.Get(state, id) },
	})
	for _, stop := range todo.Stop {
		if p.fits(40 + len(stop.Reason)) {
			p.plan.Stop = append(p.plan.Stop, model.Stop{ID: stop.Alloc.ID, Reason: stop.Reason, Lost: stop.Lost})
		}
	}
	for _, followup := range todo.Followups {
		if p.fits(followup.Msgsize()) {
			p.plan.Followups = append(p.plan.Followups, followup)
		}
	}
	if len(todo.Groups) == 0 || p.plan.More {
		return
	}
	placing := p.ledger.Job(&job.JobSpec, allocs, algorithm(state, job.NodePool), p.random)
	defer placing.Finish()
	for _, stop := range todo.Stop {
		placing.Stop(stop.Alloc)
	}
	for _, work := range todo.Groups {
		if !p.plan.More {
			p.group(placing.Group(work.Spec), work)
		}
	}
}

func algorithm(state *store.Snapshot, poolName string) model.Algorithm {
	algorithm := store.SchedulerConfig.Get(state).SchedulerAlgorithm
	if pool := store.Pools.Get(state, poolName); pool != nil && pool.SchedulerConfiguration != nil {
		return cmp.Or(pool.SchedulerConfiguration.SchedulerAlgorithm, algorithm)
	}
	return algorithm
}

func (p *planner) group(g *place.Group, work reconcile.Group) {
	unplaced := 0
	replace := func(old *model.Alloc) {
		if choice, ok := g.Replace(old); ok {
			p.add(work.Spec, choice, reconcile.Place{Index: old.Index, Previous: old}, reconcile.Updating)
		} else {
			unplaced++
		}
	}
	for _, alloc := range work.Update {
		switch {
		case !p.fits(18):
			return
		case g.Keeps(alloc):
			p.plan.Update = append(p.plan.Update, alloc.ID)
		default:
			replace(alloc)
		}
	}
	for _, alloc := range work.Replace {
		if !p.fits(0) {
			return
		}
		replace(alloc)
	}
	for i, want := range work.Place {
		if !p.fits(0) {
			return
		}
		var avoid model.ID
		var reason string
		if want.Reschedules != nil {
			avoid, reason = want.Previous.NodeID, reconcile.Rescheduled
		}
		choice, ok := g.Place(avoid)
		if !ok {
			unplaced += len(work.Place) - i
			break
		}
		p.add(work.Spec, choice, want, reason)
	}
	if unplaced > 0 {
		if p.plan.Shortfalls == nil {
			p.plan.Shortfalls = map[string]*model.Shortfall{}
		}
		why := g.Shortfall()
		why.CoalescedFailures = unplaced - 1
		p.plan.Shortfalls[work.Spec.Name], p.wants = why, append(p.wants, g.Want())
	}
}

// add puts a placement in the plan, and with a reason the stop of its predecessor.
func (p *planner) add(group *model.TaskGroup, choice place.Choice, want reconcile.Place, reason string) {
	placed := model.Placement{
		ID: model.NewID(), NodeID: choice.Node, Group: group.Name, Index: want.Index,
		Ports: choice.Ports, Score: choice.Score, Reschedules: want.Reschedules,
	}
	if want.Previous != nil {
		placed.Previous = want.Previous.ID
	}
	if reason != "" {
		p.plan.Stop = append(p.plan.Stop, model.Stop{ID: placed.Previous, Reason: reason})
	}
	p.reserved[placed.ID] = choice.Claim
	p.plan.Place, p.size = append(p.plan.Place, placed), p.size+placed.Msgsize()+len(reason)
}
