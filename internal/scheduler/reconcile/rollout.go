package reconcile

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// begin gives the group a part in the version's deployment, if that is still to be made.
func (g *group) begin(outdated int) {
	update := g.spec.Update
	if g.Deployment != nil || g.Job.Type.Finite() || update == nil || update.MaxParallel == 0 || len(g.seats) == 0 {
		return
	}
	g.rollout = &model.DeploymentGroup{AutoRevert: update.AutoRevert, AutoPromote: update.AutoPromote, ProgressDeadline: update.ProgressDeadline}
	switch {
	case outdated == 0:
	case g.Job.Type.PerNode(): // a percentage of the nodes
		g.rollout.DesiredCanaries = min(outdated, (update.Canary*len(g.seats)+99)/100)
	default:
		g.rollout.DesiredCanaries = update.Canary
	}
}

// active reports whether a deployment that has not ended governs the group.
func (g *group) active() bool {
	return g.rollout != nil && (g.Deployment == nil || g.Deployment.Active())
}

// frozen reports whether the group's deployment is paused or has failed, or may not begin.
func (g *group) frozen() bool {
	return g.Gated || g.rollout != nil && g.Deployment != nil &&
		(g.Deployment.Status == model.DeploymentPaused || g.Deployment.Status == model.DeploymentFailed)
}

// held reports whether the current version may not spread, other than as canaries.
func (g *group) held() bool { return g.frozen() || g.active() && g.rollout.AwaitsPromotion() }

func (g *group) inDeployment(alloc *model.Alloc) bool {
	return g.Deployment != nil && alloc.Deployment == g.Deployment.ID
}

// ownCanary reports whether a canary is one of a deployment that may still promote it.
func (g *group) ownCanary(alloc *model.Alloc) bool { return g.inDeployment(alloc) && g.active() }

// roll replaces as many of the outdated as the deployment allows.
func (g *group) roll(outdated []*seat) {
	allowed := len(outdated)
	switch {
	case g.frozen():
		allowed = 0
		g.keepCanaries()
	case g.held() && g.Job.Type.PerNode():
		allowed = 0
		g.turnIntoCanaries(outdated)
	case g.held():
		allowed = 0
		g.keepCanaries()
		g.addCanaries(outdated)
	case g.active():
		allowed = min(allowed, max(0, g.spec.Update.MaxParallel-g.unproven()))
	}
	// Those that are known to be unhealthy are missed the least.
	slices.SortStableFunc(outdated, func(a, b *seat) int { return cmp.Compare(worth(a.holder), worth(b.holder)) })
	for _, s := range outdated {
		if allowed > 0 && !g.moving(s) {
			g.replace(s, false)
			allowed--
		}
	}
	if g.active() {
		g.rollout.DesiredTotal, g.rollout.Outdated = len(g.seats), len(outdated)
		if g.Rollout == nil {
			g.Rollout = map[string]model.DeploymentGroup{}
		}
		g.Rollout[g.spec.Name] = *g.rollout
	}
}

func worth(alloc *model.Alloc) int {
	if alloc.Health == model.Unhealthy {
		return 0
	}
	return 1
}

// unproven counts the seats that are out of service for all that is known. One
// allocation that is known to be unhealthy stands for all, and so halts the roll.
func (g *group) unproven() (n int) {
	for _, s := range g.seats {
		switch holder := s.holder; {
		case holder == nil:
			if !g.Job.Type.PerNode() { // there it may be a node that will never have room
				n++
			}
		case holder.Restarting():
			n++
		case !g.current(holder):
		case holder.Health == model.Unhealthy:
			return g.spec.Update.MaxParallel
		case holder.Health != model.Healthy || !holder.Live():
			n++
		}
	}
	return n
}

// keepCanaries replaces the canaries that have failed or had to move.
func (g *group) keepCanaries() {
	for _, s := range g.canarySeats {
		if place, ok := g.successor(s); ok {
			place.Canary = true
			g.add(nil, place)
		}
	}
}

// addCanaries gives new canaries the indexes that they are to have once promoted:
// first those of the outdated, then the empty ones, and then any above the count.
func (g *group) addCanaries(outdated []*seat) {
	taken := map[uint32]bool{}
	for _, s := range g.canarySeats {
		taken[s.index] = true
	}
	offer := func(index uint32) {
		if !taken[index] && len(taken) < g.rollout.DesiredCanaries {
			taken[index] = true
			g.add(nil, Place{Index: index, Canary: true})
		}
	}
	for _, s := range slices.Concat(outdated, g.seats) {
		if s.holder == nil || !g.current(s.holder) {
			offer(s.index)
		}
	}
	for index := uint32(len(g.seats)); len(taken) < g.rollout.DesiredCanaries; index++ {
		offer(index)
	}
}

// turnIntoCanaries is addCanaries for a system job, which has no room for two on a node.
func (g *group) turnIntoCanaries(outdated []*seat) {
	missing := g.rollout.DesiredCanaries
	for _, s := range g.seats {
		if s.holder != nil && s.holder.Canary && g.inDeployment(s.holder) {
			missing--
		}
	}
	missing = max(0, missing)
	for _, s := range outdated[:min(missing, len(outdated))] {
		g.replace(s, true)
	}
	// Nodes that have left must not take with them the only way to a promotion.
	g.rollout.DesiredCanaries -= max(0, missing-len(outdated))
}
