package reconcile

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A seat is one of the places in which a group should have an allocation.
type seat struct {
	index uint32
	node  model.ID // in a system job
	// holder stands for the seat. It need not be live: a finished batch allocation
	// does, and so does a failed one until it is rescheduled.
	holder *model.Alloc
	// last is the seat's latest allocation, if that left it and has no successor yet.
	last *model.Alloc
	// leaver runs beside the holder until that is healthy.
	leaver *model.Alloc
	seen   bool
}

// A standing is what an allocation means to its seat.
type standing int

const (
	gone    standing = iota // nothing
	left                    // the seat needs a successor
	holding                 // see seat.holder
	leaving                 // see seat.leaver
)

// seat sorts a group's allocations into its seats and those of its canaries, and stops the surplus.
func (g *group) seat(allocs []*model.Alloc) {
	slices.SortStableFunc(allocs, func(a, b *model.Alloc) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	seatOf := g.seatsByIndex
	if g.Job.Type.PerNode() {
		seatOf = g.seatsByNode
	}
	find := seatOf()
	for _, alloc := range allocs {
		s, wanted := find(alloc)
		if !wanted && !g.unreachable(alloc) {
			g.stop(alloc, NotNeeded)
			continue
		}
		standing := g.standing(alloc, wanted)
		if s == nil {
			continue
		}
		switch standing {
		case holding:
			g.contest(s, alloc)
		case leaving:
			if s.leaver == nil {
				s.leaver = alloc
			} else {
				g.stop(alloc, Migrating)
			}
		case left:
			if !s.seen && alloc.Next.IsZero() && g.Job.Owns(alloc) {
				s.last = alloc
			}
		}
		s.seen = s.seen || standing != gone
	}
	for _, s := range slices.Concat(g.seats, g.canarySeats) {
		if g.handOver(s); s.holder != nil && s.holder.Live() && (returned(s.holder) || relieved(s.holder)) {
			g.Reconnect = append(g.Reconnect, s.holder)
		}
	}
}

// A seatFinder returns an allocation's seat, if it has one, and whether it may go on running.
type seatFinder func(*model.Alloc) (s *seat, wanted bool)

func (g *group) seatsByIndex() seatFinder {
	all := make([]seat, g.spec.Count)
	for i := range all {
		all[i].index, g.seats = uint32(i), append(g.seats, &all[i])
	}
	canaries := map[uint32]*seat{}
	return func(alloc *model.Alloc) (*seat, bool) {
		switch {
		case alloc.Canary && !g.ownCanary(alloc):
			return nil, false
		case alloc.Canary:
			if canaries[alloc.Index] == nil {
				canaries[alloc.Index] = &seat{index: alloc.Index}
				g.canarySeats = append(g.canarySeats, canaries[alloc.Index])
			}
			return canaries[alloc.Index], true
		case int(alloc.Index) >= len(g.seats):
			return nil, false
		}
		return g.seats[alloc.Index], true
	}
}

func (g *group) seatsByNode() seatFinder {
	byNode := map[model.ID]*seat{}
	if g.spec.Count > 0 {
		for _, node := range g.Fleet.Targets(g.spec) {
			byNode[node] = &seat{node: node}
			g.seats = append(g.seats, byNode[node])
		}
	}
	return func(alloc *model.Alloc) (*seat, bool) {
		s := byNode[alloc.NodeID]
		// On a node that is only ineligible or out of reach, it is left as it is.
		return s, s != nil || g.spec.Count > 0 && alloc.Live() && g.Fleet.Keeps(g.spec, alloc)
	}
}

// standing judges an allocation, and stops it or notes its disconnection where that is due.
func (g *group) standing(alloc *model.Alloc, wanted bool) standing {
	displaced := alloc.Transition.Has(model.Migrate | model.Replace)
	final := g.final(alloc)
	switch unreachable := g.unreachable(alloc); {
	case wanted && !displaced && alloc.Live() && (unreachable || alloc.Status == model.AllocUnknown):
		return g.absent(alloc)
	case unreachable:
		if g.lose(alloc); alloc.Dismissed() {
			return gone
		}
	case alloc.Live() && displaced:
		g.stop(alloc, Migrating)
	case alloc.Leaving(), alloc.Live() && relieved(alloc):
		return leaving
	case alloc.Live():
		return holding
	case final:
	case !alloc.Next.IsZero(), alloc.Dismissed():
		return gone
	case alloc.Desired == model.DesiredRun && alloc.Status == model.AllocFailed && !displaced && g.failureStands(alloc):
		return holding
	}
	if final {
		return holding
	}
	return left
}

// final reports whether an allocation is the end of its seat's batch work.
func (g *group) final(alloc *model.Alloc) bool {
	return g.Job.Type.Finite() && g.current(alloc) && alloc.Final()
}

// failureStands reports whether a failed allocation keeps its seat until its policy
// reschedules it. Otherwise the seat is filled at once, as it is by a new version.
func (g *group) failureStands(alloc *model.Alloc) bool {
	if g.Job.Type == model.System {
		return g.inDeployment(alloc) && g.Deployment.Status != model.DeploymentSuccessful && !alloc.Transition.Has(model.ForceReschedule)
	}
	return g.current(alloc) || g.held() && g.Job.Owns(alloc)
}

// contest gives a seat to the better of its holder and another, and stops the loser.
func (g *group) contest(s *seat, other *model.Alloc) {
	if s.holder == nil {
		s.holder = other
		return
	}
	newer, older, reason := s.holder, other, NotNeeded
	if returned(older) || returned(newer) {
		reason = Reconnected
	}
	var keepOlder bool
	switch {
	case g.final(newer) != g.final(older): // the work was done while its node was away
		keepOlder = g.final(older)
	case newer.Live() != older.Live():
		keepOlder = older.Live()
	case newer.Job.JobModifyIndex != older.Job.JobModifyIndex:
		keepOlder = older.Job.JobModifyIndex > newer.Job.JobModifyIndex
	case older.Live() && returned(older):
		keepOlder = keepsOriginal(older, newer)
	}
	if keepOlder {
		s.holder, other = older, newer
	}
	g.stop(other, reason)
}
