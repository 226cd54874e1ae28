package place

import (
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Rank is a job's place among those that wait for room.
type Rank struct {
	Priority int
	Arrival  uint64
}

// Before reports whether r is served first.
func (r Rank) Before(other Rank) bool {
	return r.Priority > other.Priority || r.Priority == other.Priority && r.Arrival < other.Arrival
}

// A Keep is room that a waiting job is to have once its present tenants have left. A
// request that yields gets only what is free beyond the keeps of those that rank before it.
type Keep struct {
	Rank
	Claims []Claim
}

type keptClaim struct {
	*Claim
	by *Keep
}

// keptForGang is what a node lacks whose room is free, but kept.
const keptForGang = "kept for a gang"

// Keep sets room aside.
func (l *Ledger) Keep(keep *Keep) {
	for i := range keep.Claims {
		a := &l.accounts[l.slots[keep.Claims[i].Node]]
		a.kept = append(a.kept, keptClaim{&keep.Claims[i], keep})
	}
	l.keeps++
}

// Unkeep undoes Keep.
func (l *Ledger) Unkeep(keep *Keep) {
	for _, claim := range keep.Claims {
		if s, ok := l.slots[claim.Node]; ok {
			l.accounts[s].kept = slices.DeleteFunc(l.accounts[s].kept, func(k keptClaim) bool { return k.by == keep })
		}
	}
	l.keeps--
}

// Keeping reports whether any room is set aside.
func (l *Ledger) Keeping() bool { return l.keeps > 0 }

// unkept is the room on a node that is free to a job of that rank.
func (l *Ledger) unkept(s slot, rank Rank) model.Capacity {
	free := l.free[s]
	for _, k := range l.accounts[s].kept {
		if k.by.Before(rank) {
			free = free.Minus(k.Demand)
		}
	}
	return free
}

// encroaches reports whether one more allocation of the group would take from a node what it has to yield.
func (g *Group) encroaches(s slot) bool {
	a := &g.ledger.accounts[s]
	if !g.yields || len(a.kept) == 0 {
		return false
	}
	claims, cores := a.claims, g.cores
	for _, k := range a.kept {
		if !k.by.Before(g.Rank) {
			continue
		}
		claims, cores = claims+1, cores+len(k.Cores)
		samePort := func(port model.Port) bool {
			return slices.ContainsFunc(k.Ports, func(kept model.Address) bool { return int(kept.Port) == port.Value })
		}
		sameVolume := func(use model.VolumeUse) bool { return slices.ContainsFunc(k.Volumes, use.Excludes) }
		if slices.ContainsFunc(g.ports, samePort) || slices.ContainsFunc(g.uses(s), sameVolume) {
			return true
		}
	}
	return !g.ledger.unkept(s, g.Rank).Holds(g.demandOn(s)) || g.cores > 0 && len(a.freeCores(cores)) < cores ||
		a.node.NodeMaxAllocs > 0 && claims >= a.node.NodeMaxAllocs
}
