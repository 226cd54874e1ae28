package place

import "github.com/muster/muster/internal/model"

// Closest returns, of the nodes that Shortfall counts under an exhausted dimension,
// the one that has most of it free.
func (g *Group) Closest(dimension string, amount func(model.Capacity) int64) (node *model.Node, free int64) {
	for word, mask := range g.ledger.open {
		for s := range members(word, g.suited(word, mask)) {
			if has := amount(g.ledger.free[s]); g.crowded(s, 0) == nil && g.lacks(s) == dimension && (node == nil || has > free) {
				node, free = g.ledger.accounts[s].node, has
			}
		}
	}
	return node, max(free, 0)
}
