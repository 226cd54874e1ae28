package place

import (
	"cmp"
	"fmt"
	"math"

	"github.com/muster/muster/internal/model"
)

// A team is a group while it is rebalanced.
type team struct {
	*Group
	pieces map[slot][]*piece
	axes   []*axis
	// tolerated is how many may share a node at no cost.
	tolerated int
	// classes puts together the nodes that its spreads, limits and affinities cannot tell apart.
	classes *partition
}

// A partition numbers the nodes by a value of theirs, from 1. Those that have none get 0.
type partition struct {
	of      []int // by slot
	numbers map[string]int
}

// An axis is a spread block. Its error is the sum of the squares of how far each share is from its due.
type axis struct {
	*partition
	weight int64
	due    map[int]int64 // by share, in hundredths of an allocation; nil for an even spread
	counts map[int]int
	size   int // the group's
}

// The shares that are not one value's.
const (
	noValue     = 0
	otherValues = -1
)

func (b *balancer) newTeam(g *Group) *team {
	t := &team{Group: g, pieces: map[slot][]*piece{}, tolerated: 1}
	if b.Algorithm != model.SpreadOut { // as many as a placement would put on a well-filled node
		t.tolerated = min((g.group.Count+crowd-1)/crowd, crowd)
	}
	g.Aim(Request{})
	g.spreads = nil // the axes count instead, in whole numbers, so that a tie is never taken for a gain
	var properties []string
	for _, specs := range [][]model.Spread{g.spec.Spreads, g.group.Spreads} {
		for _, spec := range specs {
			t.axes, properties = append(t.axes, b.newAxis(g, spec)), append(properties, spec.Attribute)
		}
	}
	for _, d := range g.distincts {
		properties = append(properties, d.property)
	}
	name := fmt.Sprintf("%q", properties)
	for _, a := range g.affinities {
		name += fmt.Sprintf(" %q %v", a.reason, a.weight)
	}
	t.classes = b.partition(b.classes, name, func(s slot) string {
		class := fmt.Sprint(t.liking(s))
		for _, property := range properties {
			class += fmt.Sprint(" ", b.property(property).of[s])
		}
		return class
	})
	return t
}

func (b *balancer) partition(cache map[string]*partition, name string, value func(slot) string) *partition {
	if cache[name] == nil {
		p := &partition{make([]int, len(b.accounts)), map[string]int{"": noValue}}
		for s := range b.accounts {
			if b.accounts[s].node != nil {
				p.of[s] = p.number(value(slot(s)))
			}
		}
		cache[name] = p
	}
	return cache[name]
}

func (p *partition) number(value string) int {
	if _, known := p.numbers[value]; !known {
		p.numbers[value] = len(p.numbers)
	}
	return p.numbers[value]
}

func (b *balancer) property(name string) *partition {
	return b.partition(b.properties, name, func(s slot) string {
		value, _ := b.accounts[s].node.Resolve(name)
		return value
	})
}

func (b *balancer) newAxis(g *Group, spec model.Spread) *axis {
	a := &axis{partition: b.property(spec.Attribute), weight: int64(spec.Weight), counts: map[int]int{}, size: g.group.Count}
	if len(spec.SpreadTarget) > 0 {
		a.due = map[int]int64{otherValues: 100 * int64(a.size)}
	}
	for _, target := range spec.SpreadTarget {
		if due := int64(a.size) * int64(target.Percent); target.Value != "*" {
			a.due[a.number(target.Value)] = due
			a.due[otherValues] -= due
		}
	}
	for s, n := range g.own {
		a.counts[a.share(s)] += n
	}
	return a
}

func (a *axis) share(s slot) int {
	value := a.of[s]
	if a.due != nil && value != noValue {
		if _, named := a.due[value]; !named {
			return otherValues
		}
	}
	return value
}

// price is what one more allocation adds to the error of a share that has some, in hundredths.
func (a *axis) price(share, has int) int64 {
	if share == noValue { // worse than any value can be
		has = a.size
	}
	return a.weight * (100*int64(2*has+1) - 2*a.due[share])
}

// A cost is what a move does to its group: to the spread, or if nothing then to the crowding.
type cost struct{ spread, crowding int64 }

func (c cost) compare(other cost) int {
	return cmp.Or(cmp.Compare(c.spread, other.spread), cmp.Compare(c.crowding, other.crowding))
}

func (c cost) less(other cost) bool { return c.compare(other) < 0 }

// price is what one more allocation on a node would cost, after a change in how many that has.
func (t *team) price(s slot, change int) cost {
	c := cost{crowding: t.squeeze(t.own[s] + change)}
	for _, a := range t.axes {
		c.spread += a.price(a.share(s), a.counts[a.share(s)]+change)
	}
	return c
}

// squeeze is what one more allocation adds to the crowding of a node that has some.
func (t *team) squeeze(has int) int64 { return int64(max(0, has+1-t.tolerated)) }

func (t *team) cost(from, to slot) cost {
	c := cost{crowding: t.squeeze(t.own[to]) - t.squeeze(t.own[from]-1)}
	for _, a := range t.axes {
		if old, next := a.share(from), a.share(to); old != next {
			c.spread += a.price(next, a.counts[next]) - a.price(old, a.counts[old]-1)
		}
	}
	return c
}

// harmless reports whether a move costs its group nothing. As in a placement, only a spread outweighs an affinity.
func (t *team) harmless(from, to slot) bool {
	c := t.cost(from, to)
	return c.spread < 0 || !(cost{}).less(c) && t.liking(to) >= t.liking(from)
}

func (t *team) liking(s slot) (sum float64) {
	for _, a := range t.affinities {
		if t.ledger.passes(a.filter, s) {
			sum += a.weight
		}
	}
	return sum
}

// hosts reports whether a node suits one more of the group and has room for it, wherever that comes from.
func (t *team) hosts(s slot) bool {
	if !t.ledger.free[s].Holds(t.demand) || !t.suits(s) || t.lacks(s) != "" {
		return false
	}
	for _, d := range t.distincts {
		if d.property == "" && d.among[s] >= d.limit {
			return false
		}
	}
	_, lacking := t.ledger.accounts[s].bind(t.ports, t.Random)
	return lacking == ""
}

// allows reports whether a move keeps to each distinct_property, even while both allocations run.
func (t *team) allows(from, to slot) bool {
	for _, d := range t.distincts {
		if d.property == "" {
			continue
		}
		old, _ := t.ledger.accounts[from].node.Resolve(d.property)
		value, set := t.ledger.accounts[to].node.Resolve(d.property)
		count := d.counts[value]
		if old == value && !t.group.StartsBeforeStop() {
			count--
		}
		if !set || count >= d.limit {
			return false
		}
	}
	return true
}

// spreadError is the root of the sum of all the errors, in allocations.
func (b *balancer) spreadError() float64 {
	var sum float64
	for _, t := range b.teams {
		var weights int64
		for _, a := range t.axes {
			weights += a.weight
		}
		for _, a := range t.axes {
			sum += b.errorOf(t, a) * float64(a.weight) / float64(max(weights, 1))
		}
	}
	return math.Sqrt(sum)
}

func (b *balancer) errorOf(t *team, a *axis) (sum float64) {
	var squares int64 // of hundredths
	counted := map[int]bool{noValue: true}
	add := func(share int) {
		if off := 100*int64(a.counts[share]) - a.due[share]; !counted[share] {
			squares, counted[share] = squares+off*off, true
		}
	}
	for share := range a.due {
		add(share)
	}
	for s := range t.own {
		add(a.share(s))
	}
	sum = float64(squares)/1e4 + float64(a.counts[noValue]*(2*a.size+1))
	if a.due != nil {
		return sum
	}
	// An even spread's due is the mean over the values that the group could have.
	values, reached := len(counted)-1, make([]bool, len(a.numbers))
	for value := range counted {
		reached[value] = true
	}
	for word, mask := range b.open {
		for s := range members(word, t.suited(word, mask)) {
			if !reached[a.of[s]] {
				values, reached[a.of[s]] = values+1, true
			}
		}
	}
	return max(0, sum-float64(a.size)*float64(a.size)/float64(max(values, 1)))
}

// crowding counts the pairs of a group's allocations that share a node, beyond those that are tolerated.
func (b *balancer) crowding() (pairs int64) {
	for _, t := range b.teams {
		for _, n := range t.own {
			over := t.squeeze(n - 1)
			pairs += over * (over + 1) / 2
		}
	}
	return pairs
}
