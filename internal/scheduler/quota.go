package scheduler

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A budget is a quota while one plan is made. A nil one allows all.
type budget struct {
	model.Allowance             // with what other plans in flight will use
	kept            model.Usage // for the gangs that rank before the job
	// Other plans must count all that this one places, since it may land after what it stops has ended by itself.
	placed, freed model.Usage
}

// against returns the allowance for one of the plan's placements.
func (b *budget) against(yields bool) *model.Allowance {
	if b == nil {
		return nil
	}
	allowance := b.Allowance
	if yields {
		allowance.Used = allowance.Used.Plus(b.kept)
	}
	return &allowance
}

// exhausted names the limits that the plan would pass if it used so much more.
func (b *budget) exhausted(more model.Usage, yields bool) []string {
	if b == nil {
		return nil
	}
	return b.against(yields).Exhausted(b.placed.Minus(b.freed).Plus(more))
}

// free credits the plan with an allocation that it stops.
func (b *budget) free(alloc *model.Alloc) {
	if b != nil {
		b.freed = b.freed.Plus(alloc.Usage())
	}
}

// spend charges the plan for a placement, and credits it with any allocation that this stops.
func (b *budget) spend(group *model.TaskGroup, oversubscribed bool, instead *model.Alloc) {
	if b != nil {
		b.placed = b.placed.Plus(group.Usage(oversubscribed))
		b.free(instead)
	}
}

// overQuota returns what a request waits for if the quota does not allow it. A gang is weighed as a whole instead.
func (p *planner) overQuota(group *model.TaskGroup, request place.Request) *want {
	if p.budget == nil || p.job.Gang {
		return nil
	}
	more := group.Usage(p.plan.Oversubscribe).Minus(request.Instead.Usage())
	if exhausted := p.budget.exhausted(more, request.Yields); exhausted != nil {
		return &want{usage: more, yields: request.Yields, exhausted: exhausted}
	}
	return nil
}

// awaitQuota records that a group falls short for want of quota.
func (p *planner) awaitQuota(group string, w *want) {
	reason := fmt.Sprintf("waits for quota %q: %s", p.budget.Quota, strings.Join(w.exhausted, ", "))
	if w.yields && p.budget.kept != (model.Usage{}) {
		reason += ", counting what is kept for an earlier gang"
	}
	p.plan.Hold = &model.Hold{Kind: model.HeldByQuota, Quota: p.budget.Quota, Reason: reason}
	p.plan.Shortfalls[group].QuotaExhausted = w.exhausted
	p.wants = append(p.wants, *w)
}

// quotas is the part of the ledger that counts what plans in flight will use of each quota.
type quotas struct {
	byJob   map[model.JobKey]charge
	byQuota map[string]model.Usage
	// allowances caches the state's by namespace, until the next commit.
	allowances map[string]*model.Allowance
}

type charge struct {
	quota string
	usage model.Usage
}

func newQuotas() quotas {
	return quotas{map[model.JobKey]charge{}, map[string]model.Usage{}, map[string]*model.Allowance{}}
}

func (q quotas) reserve(job model.JobKey, b *budget) {
	if b != nil && b.placed != (model.Usage{}) {
		q.byJob[job], q.byQuota[b.Quota] = charge{b.Quota, b.placed}, q.byQuota[b.Quota].Plus(b.placed)
	}
}

// release is for a job whose plan has been refused, or is counted in the state.
func (q quotas) release(job model.JobKey) {
	if c, ok := q.byJob[job]; ok {
		delete(q.byJob, job)
		if q.byQuota[c.quota] = q.byQuota[c.quota].Minus(c.usage); q.byQuota[c.quota] == (model.Usage{}) {
			delete(q.byQuota, c.quota)
		}
	}
}

// budget returns what a job of this namespace and rank has to spend.
func (s *Scheduler) budget(namespace string, rank place.Rank) *budget {
	allowance, known := s.quotas.allowances[namespace]
	if !known {
		allowance = store.AllowanceOf(s.feed.Snapshot(), namespace)
		s.quotas.allowances[namespace] = allowance
	}
	b := newBudget(allowance)
	if b != nil {
		b.Used = b.Used.Plus(s.quotas.byQuota[b.Quota])
		for _, g := range s.keepers {
			if g.charge.quota == b.Quota && g.keep.Before(rank) {
				b.kept = b.kept.Plus(g.charge.usage)
			}
		}
	}
	return b
}

func newBudget(allowance *model.Allowance) *budget {
	if allowance == nil {
		return nil
	}
	return &budget{Allowance: *allowance}
}

// limitsChanged reports whether a commit changes a quota, or which namespaces have it.
func limitsChanged(commit *table.Commit) bool {
	for _, change := range store.Namespaces.Changes(commit) {
		if change.Old != nil && change.New != nil && change.Old.Quota != change.New.Quota {
			return true
		}
	}
	return len(store.Quotas.Changes(commit)) > 0
}
