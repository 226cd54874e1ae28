package place

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/model"
)

// negligible keeps rounding from passing for a gain.
const negligible = 1e-9

// level moves allocations from the fullest nodes to the emptiest, while that leaves the
// second less full than the first was, and lowers the deviation.
func (b *balancer) level() {
	emptier := func(x, y slot) int { return cmp.Or(cmp.Compare(b.load[x], b.load[y]), cmp.Compare(x, y)) }
	order := slices.SortedFunc(slices.Values(b.nodes), emptier)
	var largest model.Capacity
	for _, s := range b.nodes {
		largest.CPU, largest.MemoryMB = max(largest.CPU, b.accounts[s].total.CPU), max(largest.MemoryMB, b.accounts[s].total.MemoryMB)
	}
	// The nodes above top have nothing to give, until the next round.
	for top := len(order) - 1; top > 0; {
		from := order[top]
		p, at := b.relief(from, order[:top], largest)
		if p == nil || !b.move(p, order[at], model.AimLoad) {
			top--
			continue
		}
		to := order[at]
		rest := slices.Delete(order[:top], at, at+1)
		for _, s := range []slot{from, to} {
			i, _ := slices.BinarySearchFunc(rest, s, emptier)
			rest = slices.Insert(rest, i, s) // in place, since order has the room
		}
	}
}

// relief returns the piece whose leaving gains the most, and the position of the emptiest node that can have it.
func (b *balancer) relief(from slot, order []slot, largest model.Capacity) (best *piece, at int) {
	var most float64
	var last *team
	for _, p := range b.largestFirst(from) {
		if p.team == last {
			continue
		}
		last = p.team
		least := min(fraction(p.demand.CPU, largest.CPU), fraction(p.demand.MemoryMB, largest.MemoryMB)) // that it adds to a load
		for i, to := range order {
			if b.load[to]+least >= b.load[from] {
				break
			}
			demand := p.demandOn(to)
			if b.loadWith(to, demand) > b.load[from]-negligible {
				continue
			}
			gain := b.strain(from, model.Capacity{}) + b.strain(to, model.Capacity{}) - b.strain(from, model.Capacity{}.Minus(p.held.Demand)) - b.strain(to, demand)
			if gain > negligible && p.harmless(from, to) && p.hosts(to) && p.allows(from, to) {
				if gain > most {
					best, at, most = p.pieces[from][len(p.pieces[from])-1], i, gain
				}
				break
			}
		}
	}
	return best, at
}

func fraction(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// shares returns how much of a node's processor and memory would be taken, with some more.
func (b *balancer) shares(s slot, more model.Capacity) (cpu, memory float64) {
	total := b.accounts[s].total
	used := total.Minus(b.free[s]).Plus(more)
	return fraction(used.CPU, total.CPU), fraction(used.MemoryMB, total.MemoryMB)
}

func (b *balancer) loadWith(s slot, more model.Capacity) float64 {
	cpu, memory := b.shares(s, more)
	return max(cpu, memory)
}

// strain is a node's part in the mean square of all nodes' shares, by size. That is least when they are equally full.
func (b *balancer) strain(s slot, more model.Capacity) float64 {
	cpu, memory := b.shares(s, more)
	total := b.accounts[s].total
	return float64(len(b.nodes)) * (cpu*cpu*fraction(total.CPU, b.capacity.CPU) + memory*memory*fraction(total.MemoryMB, b.capacity.MemoryMB))
}

// deviation is the standard deviation of how full the nodes are, in percentage points.
func (b *balancer) deviation() float64 {
	var strain float64
	used := b.capacity
	for _, s := range b.nodes {
		strain, used = strain+b.strain(s, model.Capacity{}), used.Minus(b.free[s])
	}
	cpu, memory := fraction(used.CPU, b.capacity.CPU), fraction(used.MemoryMB, b.capacity.MemoryMB)
	return 100 * math.Sqrt(max(0, strain/float64(max(len(b.nodes), 1))-cpu*cpu-memory*memory)/2)
}
