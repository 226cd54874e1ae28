package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// enoughPairs is how many pairs of nodes are compared before a move that gains is taken without looking for a better one.
const enoughPairs = 4096

// scatter takes the move that gains a group the most, until none gains anything. With one
// spread block or none the cost is convex, so that reaches the best placement in the fewest moves.
func (b *balancer) scatter(t *team) {
	for {
		sources := b.sources(t)
		if len(sources) == 0 {
			return
		}
		targets := b.targets(t)
		from, to, least := b.steepest(t, sources, targets)
		if least == (cost{}) || !b.take(t, from, to, least) {
			return
		}
		// Others that gain as much need no new search, of which a spread over thousands of values would need thousands.
		sources = slices.DeleteFunc(sources, func(s slot) bool { return s == from })
		targets = slices.DeleteFunc(targets, func(s slot) bool { return s == to })
		b.takeEquals(t, sources, targets, least)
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
	for i, source := range sources {
		if least != (cost{}) && i*len(targets) >= enoughPairs {
			break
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

// sources returns the best node to leave in each class where leaving could gain anything, the most promising first.
func (b *balancer) sources(t *team) (sources []slot) {
	best := map[int]slot{}
	for s := range t.pieces {
		if t.content(s) {
			continue
		}
		other, ok := best[t.classes.of[s]]
		if !ok || cmp.Or(cmp.Compare(t.squeeze(t.own[other]-1), t.squeeze(t.own[s]-1)), cmp.Compare(b.appeal(s), b.appeal(other)), cmp.Compare(s, other)) < 0 {
			best[t.classes.of[s]] = s
		}
	}
	var most cost
	for _, s := range best {
		sources = append(sources, s)
	}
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

// targets returns the best node to go to in each class.
func (b *balancer) targets(t *team) (targets []slot) {
	type candidate struct {
		position int // in targets, from 1
		squeeze  int64
		appeal   float64
	}
	best := make([]candidate, len(t.classes.numbers))
	for _, s := range b.nodes {
		c, appeal := &best[t.classes.of[s]], b.appeal(s)
		if c.position > 0 && c.squeeze == 0 && appeal <= c.appeal {
			continue
		}
		squeeze := t.squeeze(t.own[s])
		if c.position > 0 && cmp.Or(cmp.Compare(squeeze, c.squeeze), cmp.Compare(c.appeal, appeal)) >= 0 || !t.hosts(s) {
			continue
		}
		if c.position == 0 {
			targets = append(targets, s)
			c.position = len(targets)
		}
		targets[c.position-1], c.squeeze, c.appeal = s, squeeze, appeal
	}
	return targets
}

// appeal is how much the algorithm likes a node to have more.
func (b *balancer) appeal(s slot) float64 {
	if b.Algorithm == model.SpreadOut {
		return -b.load[s]
	}
	return b.load[s] + float64(min(b.work[s], 1))
}
