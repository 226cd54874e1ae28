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
		from, to, gain := b.steepest(t)
		aim := model.AimSpread
		if gain.spread == 0 {
			aim = model.AimCrowding
		}
		// The last is one that has moved already, if any has.
		if gain == (cost{}) || !b.move(t.pieces[from][len(t.pieces[from])-1], to, aim) {
			return
		}
	}
}

// steepest returns the move that costs the least, or a cost of zero if none gains.
func (b *balancer) steepest(t *team) (from, to slot, least cost) {
	sources := b.sources(t)
	if len(sources) == 0 {
		return 0, 0, least
	}
	targets := b.targets(t)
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
	var most int64
	for _, s := range best {
		sources = append(sources, s)
	}
	slices.Sort(sources)
	for i, s := range sources {
		var saving int64
		for _, a := range t.axes {
			saving += a.price(a.share(s), a.counts[a.share(s)]-1)
		}
		if i == 0 || saving > most {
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
