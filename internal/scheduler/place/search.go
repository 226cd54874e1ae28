package place

import (
	"container/heap"
	"strings"

	"github.com/muster/muster/internal/model"
)

// window is how many fitting nodes are compared when nothing makes one node much
// unlike another. With a spread or an affinity every node is scored, once for the
// whole group: a placement changes only its own node's score.
const window = 64

// A search holds the candidates that a scan of the ledger has found so far.
type search struct {
	begun   bool
	scanned int // words, over both passes
	offset  int // the word that each pass starts at
	// fresh counts the candidates that have none of the group, which are usually the best.
	fresh   int
	seen    uint32
	buckets []*bucket
	byKey   map[string]*bucket
}

// A bucket holds the candidates that have the same value for each spread, best first.
type bucket struct {
	values     []*share
	candidates []candidate
}

type candidate struct {
	slot     slot
	revision uint32
	fresh    bool
	score    model.Score
}

func (b *bucket) Len() int      { return len(b.candidates) }
func (b *bucket) Swap(i, j int) { b.candidates[i], b.candidates[j] = b.candidates[j], b.candidates[i] }
func (b *bucket) Push(any)      {} // push and pop move the items themselves, which spares boxing them
func (b *bucket) Pop() any      { return nil }

func (b *bucket) Less(i, j int) bool {
	x, y := &b.candidates[i], &b.candidates[j]
	return x.score.Total > y.score.Total || x.score.Total == y.score.Total && x.slot < y.slot
}

func (b *bucket) push(c candidate) {
	b.candidates = append(b.candidates, c)
	heap.Push(b, nil)
}

func (b *bucket) pop() candidate {
	heap.Pop(b)
	last := b.candidates[len(b.candidates)-1]
	b.candidates = b.candidates[:len(b.candidates)-1]
	return last
}

// scan adds candidates until there are enough. To pack, it takes the nodes in use before
// the empty ones and always from the first, so that gaps fill; to spread, the reverse.
func (g *Group) scan() {
	l, words := g.ledger, len(g.ledger.open)
	spreading := g.Algorithm == model.SpreadOut
	if !g.search.begun && spreading && words > 0 {
		g.search.offset = g.Random.IntN(words)
	}
	g.search.begun = true
	exhaustive := len(g.spreads)+len(g.affinities) > 0
	for ; g.search.scanned < 2*words && (exhaustive || g.search.fresh < window); g.search.scanned++ {
		word := (g.search.offset + g.search.scanned) % words
		mask := l.open[word] & l.used.word(word)
		if firstPass := g.search.scanned < words; firstPass == spreading {
			mask = l.open[word] &^ mask
		}
		for s := range members(word, mask) {
			if !l.free[s].Holds(g.demand) {
				mask &^= 1 << (s % 64)
			}
		}
		for s := range members(word, g.suited(word, mask)) {
			g.consider(s)
		}
	}
}

// consider makes a candidate of a node that passes the filters, if it has room.
func (g *Group) consider(s slot) {
	if g.lacks(s) != "" || g.crowded(s, 0) != nil {
		return
	}
	c := candidate{s, g.ledger.accounts[s].revision, g.own[s] == 0, g.score(s)}
	if g.search.seen++; c.fresh {
		g.search.fresh++
	}
	g.bucketOf(g.ledger.accounts[s].node).push(c)
}

func (g *Group) bucketOf(node *model.Node) *bucket {
	var key strings.Builder
	for _, sp := range g.spreads {
		value, _ := node.Resolve(sp.attribute)
		key.WriteString(value)
		key.WriteByte(0)
	}
	b := g.search.byKey[key.String()]
	if b == nil {
		b = new(bucket)
		for _, sp := range g.spreads {
			b.values = append(b.values, sp.shareOf(node))
		}
		if g.search.byKey == nil {
			g.search.byKey = map[string]*bucket{}
		}
		g.search.byKey[key.String()], g.search.buckets = b, append(g.search.buckets, b)
	}
	return b
}

// best takes the best candidate out of the search, and the shunned one only as the last.
func (g *Group) best(shunned slot) (slot, model.Score, bool) {
	var aside *candidate
	for {
		c, ok := g.next()
		switch {
		case ok && c.slot == shunned:
			aside = &c
			continue
		case !ok && aside != nil:
			aside.score.Penalty = -1
			return aside.slot, aside.score, true
		case aside != nil:
			g.consider(shunned)
		}
		return c.slot, c.score, ok
	}
}

func (g *Group) next() (candidate, bool) {
	for {
		g.scan()
		g.dropOutdated()
		if g.search.fresh < window && g.search.scanned < 2*len(g.ledger.open) {
			continue
		}
		g.levelSpreads()
		var best *bucket
		var bestSpread, bestTotal float32
		for _, b := range g.search.buckets {
			if len(b.candidates) == 0 {
				continue
			}
			spread, total := g.spreadScore(b), b.candidates[0].score.Total
			if len(g.spreads) > 0 {
				total = (total + spread) / 2
			}
			if best == nil || total > bestTotal {
				best, bestSpread, bestTotal = b, spread, total
			}
		}
		if best == nil {
			return candidate{}, false
		}
		c := g.take(best)
		c.score.Spread, c.score.Total, c.score.Evaluated = bestSpread, bestTotal, g.search.seen
		return c, true
	}
}

// dropOutdated leaves a valid candidate, or none, at the top of each bucket.
func (g *Group) dropOutdated() {
	for _, b := range g.search.buckets {
		for len(b.candidates) > 0 {
			if top := &b.candidates[0]; top.revision == g.ledger.accounts[top.slot].revision && g.crowded(top.slot, 0) == nil {
				break
			}
			g.take(b)
		}
	}
}

func (g *Group) take(b *bucket) candidate {
	c := b.pop()
	if c.fresh {
		g.search.fresh--
	}
	return c
}
