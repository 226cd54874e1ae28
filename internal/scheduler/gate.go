package scheduler

import (
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/reconcile"
)

// withhold takes out of what a job needs all that its shut gate forbids: its current
// version, and unless an earlier one is serving, any other.
func (p *planner) withhold(needs reconcile.Result) reconcile.Result {
	needs.Rollout = nil
	if p.gate.Serving {
		needs.Groups = slices.DeleteFunc(needs.Groups, func(work reconcile.Group) bool { return work.Like == nil })
		// A group that the new version lacks may be one that it has under another name.
		needs.Stop = slices.DeleteFunc(needs.Stop, func(stop reconcile.Stop) bool {
			return p.job.Group(stop.Alloc.Group) == nil && !stop.Lost && !stop.Alloc.Transition.Has(model.Migrate|model.Replace)
		})
		return needs
	}
	p.plan.Queued = map[string]int{}
	for _, work := range needs.Groups {
		p.plan.Queued[work.Spec.Name] += len(work.Place)
	}
	needs.Groups = nil
	return needs
}
