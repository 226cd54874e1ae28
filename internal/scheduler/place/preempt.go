package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

const (
	// priorityGap is how much lower an allocation's priority must be for it to be evicted.
	priorityGap = 10
	// preemptionWindow is how many nodes' victims are compared.
	preemptionWindow = 16
)

// preempt makes room where that costs the least important work, and then the fewest allocations.
func (g *Group) preempt() (Choice, bool) {
	if g.Tenants == nil {
		return Choice{}, false
	}
	var best []*model.Alloc
	var at slot
	compared := 0
	for word := 0; word < len(g.ledger.open) && compared < preemptionWindow; word++ {
		for s := range members(word, g.suited(word, g.ledger.open[word]&^g.hopeless.word(word))) {
			victims := g.victims(s)
			if victims == nil {
				g.hopeless.set(s, true)
				continue
			}
			if best == nil || cmp.Or(cmp.Compare(highest(victims), highest(best)), cmp.Compare(len(victims), len(best))) < 0 {
				best, at = victims, s
			}
			if compared++; compared == preemptionWindow {
				break
			}
		}
	}
	return g.evictOn(at, best)
}

// highest is the priority of the most important of the victims.
func highest(victims []*model.Alloc) int { return victims[len(victims)-1].Job.Priority }

// victims returns allocations whose eviction would make room on a node, none of
// which could be spared, least important first. It returns nil if there are none such.
func (g *Group) victims(s slot) []*model.Alloc {
	if g.Tenants == nil || g.crowded(s, 0) != nil {
		return nil
	}
	tenants := slices.DeleteFunc(g.Tenants(g.ledger.accounts[s].node.ID), func(alloc *model.Alloc) bool {
		_, lent := g.lent[alloc.ID]
		return lent || !alloc.Live() || alloc.Job.Priority > g.spec.Priority-priorityGap && !g.Patient || alloc.Job.Key() == g.spec.Key()
	})
	slices.SortStableFunc(tenants, func(a, b *model.Alloc) int {
		return cmp.Or(cmp.Compare(a.Job.Priority, b.Job.Priority), cmp.Compare(b.Demand().MemoryMB, a.Demand().MemoryMB))
	})
	revision := g.ledger.accounts[s].revision
	defer func() { g.ledger.accounts[s].revision = revision }() // all is put back
	for _, tenant := range tenants {
		g.lend(tenant)
	}
	possible := g.exhausted(s) == ""
	// Spare each that can be spared, the most important and then the smallest first.
	var victims []*model.Alloc
	for _, tenant := range slices.Backward(tenants) {
		if g.takeBack(tenant); possible && g.exhausted(s) != "" {
			g.lend(tenant)
			victims = append(victims, tenant)
		}
	}
	for _, victim := range victims {
		g.takeBack(victim)
	}
	slices.Reverse(victims)
	return victims
}

func (g *Group) evictOn(s slot, victims []*model.Alloc) (Choice, bool) {
	if victims == nil {
		return Choice{}, false
	}
	for _, victim := range victims {
		g.lend(victim)
	}
	choice, ok := g.claim(s, g.score(s))
	choice.Evict = victims
	return choice, ok
}
