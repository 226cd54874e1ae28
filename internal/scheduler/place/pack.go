package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// pack empties the nodes that can be, those with the fewest allocations first, into the fullest of the others.
func (b *balancer) pack() {
	used := slices.DeleteFunc(slices.Clone(b.nodes), func(s slot) bool { return b.work[s] == 0 })
	// Those that cannot be emptied come first, since they are in use whatever happens.
	pinned := func(s slot) int { return min(b.work[s]-len(b.movable[s]), 1) }
	slices.SortStableFunc(used, func(x, y slot) int {
		return cmp.Or(cmp.Compare(pinned(y), pinned(x)), cmp.Compare(b.work[y], b.work[x]), cmp.Compare(b.load[y], b.load[x]))
	})
	for _, s := range slices.Backward(used) {
		if before := len(b.hops); pinned(s) == 0 && !b.empty(s, used) {
			b.undo(before)
		}
	}
}

// empty looks at each node once for each group: as a group's pieces leave, a node that was no good gets no better.
func (b *balancer) empty(from slot, among []slot) bool {
	var last *team
	var rest []slot
	var barred []bool // the classes that would harm the group's spread
	for _, p := range b.largestFirst(from) {
		if p.team != last {
			last, rest, barred = p.team, among, make([]bool, len(p.classes.numbers))
		}
		at := slices.IndexFunc(rest, func(to slot) bool {
			class := p.classes.of[to]
			if barred[class] || !b.free[to].Holds(p.demand) || to == from || b.work[to] == 0 {
				return false
			}
			if !p.harmless(from, to) {
				barred[class] = len(p.axes) > 0 && p.cost(from, to).spread > 0
				return false
			}
			return b.move(p, to, model.AimPacking)
		})
		if at < 0 {
			return false
		}
		rest = rest[at:]
	}
	return true
}

// largestFirst lists a node's pieces in an order that does not depend on how they came there.
func (b *balancer) largestFirst(s slot) []*piece {
	return slices.SortedStableFunc(slices.Values(b.movable[s]), func(x, y *piece) int {
		return cmp.Or(cmp.Compare(y.demand.MemoryMB, x.demand.MemoryMB), cmp.Compare(y.demand.CPU, x.demand.CPU),
			x.spec.Key().Compare(y.spec.Key()), cmp.Compare(x.group.Name, y.group.Name))
	})
}

func (b *balancer) inUse() (n int) {
	for _, s := range b.nodes {
		n += min(b.work[s], 1)
	}
	return n
}
