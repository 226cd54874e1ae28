package place

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/internal/model"
)

// enoughPairs is how many pairs of nodes are compared before a move that gains is taken without looking for a better one.
const enoughPairs = 4096

// scatter takes the move that gains a group the most, until none gains anything. With one
// spread block or none the cost is convex, so that reaches the best placement in the fewest moves.
func (b *balancer) scatter(t *team) {
	held := slices.Collect(maps.Keys(t.pieces))
	if !slices.ContainsFunc(held, func(s slot) bool { return !t.content(s) }) {
		return
	}
	b.givers.reset(t.classes, held,
		func(s slot) rating { return rating{-t.squeeze(t.own[s] - 1), b.appeal(s), s} },
		func(s slot) bool { return len(t.pieces[s]) > 0 })
	b.takers.reset(t.classes, b.nodes, func(s slot) rating { return rating{t.squeeze(t.own[s]), -b.appeal(s), s} }, t.hosts)
	for {
		sources, targets, taken := b.sources(t), b.takers.best(), len(b.hops)
		slices.Sort(targets)
		from, to, least := b.steepest(t, sources, targets)
		if least == (cost{}) || !b.take(t, from, to, least) {
			return
		}
		// Others that gain as much need no new search, of which a spread over thousands of values would need thousands.
		sources = slices.DeleteFunc(sources, func(s slot) bool { return s == from })
		targets = slices.DeleteFunc(targets, func(s slot) bool { return s == to })
		b.takeEquals(t, sources, targets, least)
		for _, h := range b.hops[taken:] {
			for _, s := range []slot{h.from, h.to} {
				b.givers.update(s)
				b.takers.update(s)
			}
		}
	}
}

// take makes a move if it has the cost that is expected of it.
func (b *balancer) take(t *team, from, to slot, expected cost) bool {
	aim, pieces := model.AimSpread, t.pieces[from]
	if expected.spread == 0 {
		aim = model.AimCrowding
	}
	// The last is one that has moved already, if any has.
	return len(pieces) > 0 && t.cost(from, to) == expected && t.harmless(from, to) && b.move(pieces[len(pieces)-1], to, aim)
}

// takeEquals pairs off the best sources with the best targets, while that gains as much as the best move did.
func (b *balancer) takeEquals(t *team, sources, targets []slot, expected cost) {
	if len(sources)*len(targets) < enoughPairs {
		return
	}
	rank := func(slots []slot, sign int, key func(slot) cost) {
		keys := make(map[slot]cost, len(slots))
		for _, s := range slots {
			keys[s] = key(s)
		}
		slices.SortStableFunc(slots, func(x, y slot) int {
			return sign * cmp.Or(keys[x].compare(keys[y]), cmp.Compare(b.appeal(y), b.appeal(x)))
		})
	}
	rank(sources, -1, func(s slot) cost { return t.price(s, -1) })
	rank(targets, 1, func(s slot) cost { return t.price(s, 0) })
	for i := 0; i < min(len(sources), len(targets)) && b.take(t, sources[i], targets[i], expected); {
		i++
	}
}

// steepest returns the move that costs the least, or a cost of zero if none gains.
func (b *balancer) steepest(t *team, sources, targets []slot) (from, to slot, least cost) {
	if len(targets) == 0 {
		return from, to, least
	}
	floor := t.floor(targets)
	for i, source := range sources {
		if least != (cost{}) && i*len(targets) >= enoughPairs {
			break
		}
		if !floor(source).less(cost{}) { // or learning that nothing gains would take every pair
			continue
		}
		for _, target := range targets {
			c := t.cost(source, target)
			better := c.less(least) || c == least && least != (cost{}) && b.appeal(target)-b.appeal(source) > b.appeal(to)-b.appeal(from)
			if better && t.harmless(source, target) && t.allows(source, target) {
				from, to, least = source, target, c
			}
		}
	}
	return from, to, least
}

// floor returns a function for the least that a move from a node to any of the targets could cost.
func (t *team) floor(targets []slot) func(from slot) cost {
	squeeze, prices := int64(math.MaxInt64), slices.Repeat([]int64{math.MaxInt64}, len(t.axes))
	for _, s := range targets {
		squeeze = min(squeeze, t.squeeze(t.own[s]))
		for i, a := range t.axes {
			prices[i] = min(prices[i], a.price(a.share(s), a.counts[a.share(s)]))
		}
	}
	return func(from slot) cost {
		c := cost{crowding: squeeze - t.squeeze(t.own[from]-1)}
		for i, a := range t.axes { // a move within a share costs nothing
			c.spread += min(0, prices[i]-a.price(a.share(from), a.counts[a.share(from)]-1))
		}
		return c
	}
}

// sources returns the best node to leave in each class where leaving could gain anything, the most promising first.
func (b *balancer) sources(t *team) (sources []slot) {
	var most cost
	sources = slices.DeleteFunc(b.givers.best(), t.content) // if a class's best is content, so are the rest
	slices.Sort(sources)
	for i, s := range sources {
		if saving := t.price(s, -1); i == 0 || most.less(saving) {
			sources[0], sources[i], most = s, sources[0], saving
		}
	}
	return sources
}

// content reports whether an allocation on a node is as well placed as any can be.
func (t *team) content(s slot) bool {
	return t.own[s] <= t.tolerated && !slices.ContainsFunc(t.axes, func(a *axis) bool {
		return a.due != nil || a.of[s] == noValue || a.counts[a.of[s]] > 1
	})
}

// appeal is how much the algorithm likes a node to have more.
func (b *balancer) appeal(s slot) float64 {
	if b.Algorithm == model.SpreadOut {
		return -b.load[s]
	}
	return b.load[s] + float64(min(b.work[s], 1))
}
