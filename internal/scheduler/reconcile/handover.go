package reconcile

import "github.com/muster/muster/internal/model"

// relieved reports whether a live allocation has been given a replacement, other than for being out of reach.
func relieved(alloc *model.Alloc) bool { return !alloc.Next.IsZero() && alloc.UnknownSince == 0 }

// overlaps reports whether an allocation may run beside its replacement, whichever version that gets.
func (g *group) overlaps(alloc *model.Alloc) bool {
	return g.spec.StartsBeforeStop() && alloc.TaskGroup().StartsBeforeStop()
}

// handOver decides between a seat's leaver and its holder, or leaves both to run on.
// Without a replacement the leaver holds the seat, so a move that finds no room costs nothing.
func (g *group) handOver(s *seat) {
	switch old, next := s.leaver, s.holder; {
	case old == nil:
	case next == nil, !next.Live() && old.Next.IsZero():
		s.holder, s.leaver = old, nil
	case next.Serves(), old.Leaving() && !g.overlaps(old):
		g.stop(old, Migrating)
		s.leaver = nil
	case !old.Leaving():
		// Even if it has failed, so that it no longer stands for the seat.
		g.Stop = append(g.Stop, Stop{Alloc: next, Reason: CalledOff})
		s.holder, s.leaver = old, nil
	}
}

// moving reports whether a seat's holder asks for a replacement.
func (g *group) moving(s *seat) bool {
	return s.holder.Leaving() && s.holder.Status != model.AllocUnknown && !g.unreachable(s.holder)
}

func (g *group) move(s *seat) Place {
	place := Place{Index: s.index, Previous: s.holder, Node: g.Fleet.Destination(s.holder)}
	if place.Optional = !place.Node.IsZero(); !g.overlaps(s.holder) {
		place.Reason = Migrating
	}
	return place
}

// failsToRelieve reports whether a replacement is unhealthy, and so has to be tried again like one that failed.
func (g *group) failsToRelieve(s *seat) bool {
	return s.leaver != nil && s.holder.Health == model.Unhealthy && s.holder.Live() && g.current(s.holder)
}
