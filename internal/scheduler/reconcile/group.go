package reconcile

import (
	"slices"

	"github.com/muster/muster/internal/model"
)

// A group is one task group while it is reconciled.
type group struct {
	*reconciler
	spec               *model.TaskGroup
	seats, canarySeats []*seat
	rollout            *model.DeploymentGroup // nil if no deployment governs it
	work               []Group                // the current version's first
}

func (g *group) reconcile(allocs []*model.Alloc) {
	g.work = []Group{{Spec: g.spec}}
	if g.Deployment != nil {
		if rollout, ok := g.Deployment.TaskGroups[g.spec.Name]; ok {
			g.rollout = &rollout
		}
	}
	g.seat(allocs)
	inPlace, outdated := g.compare()
	g.begin(len(outdated))
	if !g.frozen() {
		g.work[0].Update = inPlace
	}
	for _, s := range g.seats {
		g.fill(s, outdated)
	}
	g.roll(outdated)
	g.Groups = append(g.Groups, slices.DeleteFunc(g.work, func(w Group) bool { return len(w.Update)+len(w.Place) == 0 })...)
}

// compare finds the running holders of earlier versions: those that can take the
// current one in place, and the seats of those that cannot.
func (g *group) compare() (inPlace []*model.Alloc, outdated []*seat) {
	restarts := map[*model.JobVersion]bool{}
	for _, s := range g.seats {
		alloc := s.holder
		if alloc == nil || !alloc.Live() || g.current(alloc) || alloc.Status == model.AllocUnknown || g.unreachable(alloc) {
			continue
		}
		if _, known := restarts[alloc.Job]; !known {
			restarts[alloc.Job] = model.Restarts(&alloc.Job.JobSpec, &g.Job.JobSpec, g.spec.Name)
		}
		if restarts[alloc.Job] || !g.Job.Owns(alloc) || !g.Fleet.Keeps(g.spec, alloc) {
			outdated = append(outdated, s)
		} else {
			inPlace = append(inPlace, alloc)
		}
	}
	return inPlace, outdated
}

// fill asks for an allocation in a seat that needs one. While a deployment holds the
// current version back, a seat gets the version that it had, and a new seat waits.
func (g *group) fill(s *seat, outdated []*seat) {
	place, ok := g.successor(s)
	switch {
	case !ok:
	case !g.held():
		g.add(nil, place)
	case place.Previous != nil && !place.Previous.Canary:
		g.add(place.Previous, place)
	case g.Job.Type.PerNode() && len(outdated) > 0: // a node cannot do without
		g.add(outdated[0].holder, place)
	case g.Job.Type.PerNode():
		g.add(nil, place)
	}
}

// successor returns the placement that a seat needs by now, if any.
func (g *group) successor(s *seat) (Place, bool) {
	place := Place{Index: s.index, Node: s.node, Previous: s.last}
	switch holder := s.holder; {
	case holder == nil:
		return place, s.last == nil || g.vacated(s.last)
	case g.moving(s):
		return g.move(s), true
	case (holder.Status != model.AllocFailed || holder.Desired != model.DesiredRun) && !g.failsToRelieve(s):
		return place, false
	case g.frozen() && g.inDeployment(holder) && holder.Health != model.Healthy && !holder.Transition.Has(model.ForceReschedule):
		return place, false // it is what the deployment stopped for
	}
	place.Previous, place.Reason, place.Reschedules = s.holder, Rescheduled, g.reschedule(g.spec.ReschedulePolicy, s.holder)
	return place, place.Reschedules != nil
}

// add asks for a placement of the version that like has, or with nil of the current one.
func (g *group) add(like *model.Alloc, place Place) {
	i := 0
	if like != nil && !g.current(like) {
		if i = slices.IndexFunc(g.work, func(w Group) bool { return w.Like != nil && w.Like.Job == like.Job }); i < 0 {
			i, g.work = len(g.work), append(g.work, Group{Spec: like.TaskGroup(), Like: like})
		}
	}
	g.work[i].Place = append(g.work[i].Place, place)
}

func (g *group) replace(s *seat, canary bool) {
	g.add(nil, Place{Index: s.index, Node: s.node, Canary: canary, Previous: s.holder, Reason: Updating})
}
