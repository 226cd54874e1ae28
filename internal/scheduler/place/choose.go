package place

import "github.com/muster/muster/internal/model"

// A Request is what is particular to one allocation of a group. Any of it may be unset.
type Request struct {
	Index  uint32
	Sticky *model.VolumeClaim // ties it to a node
	Only   model.ID           // no other node will do
	Prefer model.ID           // if it has room
	Avoid  model.ID           // unless no other has
	Meek   bool               // evict nothing from Only
	Yields bool               // see Keep
	// Instead is a live allocation of the group whose room may be used. It is left as it was if there is none.
	Instead *model.Alloc
}

// A Choice is a node for an allocation, which the ledger now holds there.
type Choice struct {
	Claim
	CoreMHz uint32
	Score   model.Score
	Evict   []*model.Alloc
}

// Place chooses a node.
func (g *Group) Place(request Request) (Choice, bool) {
	if g.Aim(request); request.Sticky != nil {
		request.Only = request.Sticky.NodeID
	}
	old := request.Instead
	if old == nil {
		return g.choose(request)
	}
	g.lend(old)
	g.tally(g.ledger.slots[old.NodeID], -1)
	choice, ok := g.choose(request)
	if !ok && len(g.distincts) > 0 {
		// Nodes that were passed over for the old one's sake are candidates again.
		g.search = search{}
		choice, ok = g.choose(request)
	}
	if !ok {
		g.takeBack(old)
		g.tally(g.ledger.slots[old.NodeID], 1)
	}
	return choice, ok
}

func (g *Group) choose(request Request) (Choice, bool) {
	for _, id := range []model.ID{request.Only, request.Prefer} {
		s, ok := g.ledger.slots[id]
		if ok = ok && g.admits(s); ok && g.lacks(s) == "" {
			score := g.score(s)
			score.Evaluated = 1
			if choice, ok := g.claim(s, score); ok {
				return choice, true
			}
		}
		if !request.Only.IsZero() {
			if !ok || request.Meek {
				return Choice{}, false
			}
			return g.evictOn(s, g.victims(s))
		}
	}
	shunned, ok := g.ledger.slots[request.Avoid]
	if !ok {
		shunned = -1
	}
	for {
		s, score, ok := g.best(shunned)
		if !ok {
			return g.preempt()
		}
		if choice, ok := g.claim(s, score); ok {
			return choice, true
		}
	}
}

// admits reports whether nothing but a lack of room could keep an allocation off a node.
func (g *Group) admits(s slot) bool {
	return g.ledger.open.has(s) && g.suits(s) && g.crowded(s, 0) == nil
}

// claim takes room on a node that has it, unless that lacks the ports.
func (g *Group) claim(s slot, score model.Score) (Choice, bool) {
	a := &g.ledger.accounts[s]
	ports, lacking := a.bind(g.ports, g.Random)
	if lacking != "" {
		return Choice{}, false
	}
	choice := Choice{Claim: Claim{a.node.ID, g.demandOn(s), ports, a.freeCores(g.cores), g.uses(s)}, Score: score}
	if g.cores > 0 {
		choice.CoreMHz = uint32(a.coreMHz())
	}
	g.ledger.hold(s, choice.Claim)
	g.tally(s, 1)
	return choice, true
}
