package place

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A spread keeps running counts of a group's allocations by a property of their nodes.
type spread struct {
	attribute string
	weight    float32 // its part of all the group's weights
	even      bool    // it has no targets
	shares    map[string]*share
	rest      *share // of all the values that no target names
	lowest    int    // the least count among values that have a candidate
}

// A share is the allocations of one value.
type share struct {
	count  int
	wanted float32
}

func (g *Group) addSpreads() {
	var total float32
	for _, spec := range slices.Concat(g.spec.Spreads, g.group.Spreads) {
		sp := &spread{attribute: spec.Attribute, weight: float32(spec.Weight), even: len(spec.SpreadTarget) == 0, shares: map[string]*share{}}
		sp.rest = &share{wanted: float32(g.group.Count)}
		for _, target := range spec.SpreadTarget {
			if target.Value != "*" {
				sp.shares[target.Value] = &share{wanted: float32(g.group.Count) * float32(target.Percent) / 100}
				sp.rest.wanted -= sp.shares[target.Value].wanted
			}
		}
		for s, n := range g.own {
			if node := g.ledger.accounts[s].node; node != nil {
				sp.add(node, n)
			}
		}
		for _, alloc := range g.leaving {
			_, stopped := g.lent[alloc.ID]
			if node := g.ledger.accounts[g.ledger.slots[alloc.NodeID]].node; node != nil && alloc.Group == g.group.Name && !stopped {
				sp.add(node, -1)
			}
		}
		g.spreads, total = append(g.spreads, sp), total+sp.weight
	}
	for _, sp := range g.spreads {
		sp.weight /= max(total, 1)
	}
}

// shareOf returns nil for a node that lacks the property.
func (sp *spread) shareOf(node *model.Node) *share {
	value, _ := node.Resolve(sp.attribute)
	switch {
	case value == "":
		return nil
	case sp.shares[value] != nil:
	case sp.even:
		sp.shares[value] = new(share)
	default:
		return sp.rest
	}
	return sp.shares[value]
}

func (sp *spread) add(node *model.Node, n int) {
	if share := sp.shareOf(node); share != nil {
		share.count += n
	}
}

func (g *Group) levelSpreads() {
	for i, sp := range g.spreads {
		sp.lowest = math.MaxInt
		for _, b := range g.search.buckets {
			if share := b.values[i]; share != nil && len(b.candidates) > 0 {
				sp.lowest = min(sp.lowest, share.count)
			}
		}
	}
}

// spreadScore is above 0 for values that are short of their share and at most -1 for
// the others, a gap that the rest of a node's score can hardly make up.
func (g *Group) spreadScore(b *bucket) (score float32) {
	for i, sp := range g.spreads {
		share := b.values[i]
		switch {
		case share == nil:
			score -= sp.weight * float32(2*g.group.Count)
		case sp.even:
			score += sp.weight * float32(1-2*(share.count-sp.lowest))
		case float32(share.count)+0.5 <= share.wanted:
			score += sp.weight * (1 - float32(share.count)/share.wanted/2)
		default:
			score += sp.weight * (share.wanted - float32(share.count) - 1.5)
		}
	}
	return score
}
