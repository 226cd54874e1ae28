package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Step takes an allocation, or what has replaced it at an earlier step, to another node.
type Step struct {
	Alloc    *model.Alloc
	From, To model.ID
	Aim      model.Aim
}

// A Scope is what a rebalance may change.
type Scope struct {
	Pool string
	Policy
	// Allocs holds all the ledger's live allocations, with each job's together.
	Allocs []*model.Alloc
	// Movable must pass only allocations on nodes that take new ones, and of one version in each job.
	Movable func(*model.Alloc) bool
}

// Rebalance returns steps that each fit once those before it are taken, and what they achieve.
// It leaves the ledger in no useful state.
//
// It first brings each group closer to its spread and anti-affinity, and then the nodes closer to
// the algorithm's aim where that costs no group anything. It ends only when neither finds a step,
// so a second rebalance finds none.
func (l *Ledger) Rebalance(scope Scope) ([]Step, []model.Measure) {
	b := newBalancer(l, scope)
	measures := b.measure()
	for taken := -1; taken < len(b.hops); {
		taken = len(b.hops)
		for _, t := range b.teams {
			b.scatter(t)
		}
		if b.Algorithm == model.SpreadOut {
			b.level()
		} else {
			b.pack()
		}
	}
	for i, after := range b.measure() {
		measures[i].Before, measures[i].After = measures[i].After, after.After
	}
	var steps []Step
	for _, h := range b.shorten() {
		steps = append(steps, Step{h.alloc, l.accounts[h.from].node.ID, l.accounts[h.to].node.ID, h.aim})
	}
	return steps, measures
}

type balancer struct {
	*Ledger
	Policy
	nodes    []slot         // the pool's that take allocations
	capacity model.Capacity // theirs
	teams    []*team
	hops     []hop

	// By slot.
	movable [][]*piece
	work    []int     // how many allocations keep it in use, which a system job's do not
	load    []float64 // the share of its processor or memory that is taken, whichever is greater

	// The nodes that the team being scattered had best leave, and go to.
	givers, takers ranking

	properties map[string]*partition
	classes    map[string]*partition
}

// A piece is an allocation that may move.
type piece struct {
	*team
	alloc *model.Alloc
	at    slot
	held  Claim
}

// A hop is one move of a piece, with what it takes to undo it.
type hop struct {
	*piece
	from, to slot
	left     Claim
	aim      model.Aim
}

func newBalancer(l *Ledger, scope Scope) *balancer {
	n := len(l.accounts)
	b := &balancer{
		Ledger: l, Policy: scope.Policy, movable: make([][]*piece, n), work: make([]int, n), load: make([]float64, n),
		properties: map[string]*partition{}, classes: map[string]*partition{},
	}
	for word, mask := range l.open {
		for s := range members(word, l.narrow(l.pool(scope.Pool), word, mask)) {
			b.nodes, b.load[s] = append(b.nodes, s), b.loadWith(s, model.Capacity{})
			b.capacity = b.capacity.Plus(l.accounts[s].total)
		}
	}
	first := 0
	for i, alloc := range scope.Allocs {
		if !alloc.Job.Type.PerNode() {
			b.work[l.slots[alloc.NodeID]]++
		}
		if i+1 == len(scope.Allocs) || scope.Allocs[i+1].Job.Key() != alloc.Job.Key() {
			b.addJob(scope.Allocs[first:i+1], scope.Movable)
			first = i + 1
		}
	}
	return b
}

func (b *balancer) addJob(allocs []*model.Alloc, movable func(*model.Alloc) bool) {
	chosen := slices.DeleteFunc(slices.Clone(allocs), func(alloc *model.Alloc) bool { return !movable(alloc) })
	if len(chosen) == 0 {
		return
	}
	slices.SortFunc(chosen, func(a, b *model.Alloc) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Index, b.Index))
	})
	job, spec := b.Job(allocs, b.Policy), &chosen[0].Job.JobSpec
	// The groups take turns here, so they have to share the counts of the job's own limits.
	shared := job.Group(spec, new(model.TaskGroup)).distincts
	var t *team
	for _, alloc := range chosen {
		if t == nil || t.group.Name != alloc.Group {
			t = b.newTeam(job.Group(spec, alloc.TaskGroup()))
			copy(t.distincts, shared)
			b.teams = append(b.teams, t)
		}
		p := &piece{team: t, alloc: alloc, at: b.slots[alloc.NodeID], held: ClaimOf(alloc)}
		t.pieces[p.at], b.movable[p.at] = append(t.pieces[p.at], p), append(b.movable[p.at], p)
	}
}

// move takes a piece to a node, if that can have it.
func (b *balancer) move(p *piece, to slot, aim model.Aim) bool {
	if !p.hosts(to) || !p.allows(p.at, to) {
		return false
	}
	choice, ok := p.claim(to, model.Score{})
	if ok {
		b.hops = append(b.hops, hop{p, p.at, to, p.held, aim})
		b.shift(p, to, choice.Claim)
	}
	return ok
}

// undo takes back all but the first hops.
func (b *balancer) undo(keep int) {
	for _, h := range slices.Backward(b.hops[keep:]) {
		b.hold(h.from, h.left)
		h.tally(h.from, 1)
		b.shift(h.piece, h.from, h.left)
	}
	b.hops = b.hops[:keep]
}

// shift completes a move to a node that already holds the piece's new claim.
func (b *balancer) shift(p *piece, to slot, claim Claim) {
	from, self := p.at, func(other *piece) bool { return other == p }
	b.Release(p.held)
	p.tally(from, -1)
	for _, a := range p.axes {
		a.counts[a.share(from)]--
		a.counts[a.share(to)]++
	}
	if p.pieces[from] = slices.DeleteFunc(p.pieces[from], self); len(p.pieces[from]) == 0 {
		delete(p.pieces, from)
	}
	p.pieces[to] = append(p.pieces[to], p)
	b.movable[from], b.movable[to] = slices.DeleteFunc(b.movable[from], self), append(b.movable[to], p)
	b.work[from], b.work[to] = b.work[from]-1, b.work[to]+1
	b.load[from], b.load[to] = b.loadWith(from, model.Capacity{}), b.loadWith(to, model.Capacity{})
	p.at, p.held = to, claim
}

// shorten returns hops to the same end in which no piece moves twice, or else the hops
// as they are: two pieces may be able to trade places only by way of a third node.
func (b *balancer) shorten() []hop {
	var direct []hop
	seen := map[*piece]bool{}
	for _, h := range b.hops {
		if !seen[h.piece] {
			h.to, seen[h.piece] = h.at, true
			direct = append(direct, h)
		}
	}
	if len(direct) == len(b.hops) {
		return b.hops
	}
	winding := slices.Clone(b.hops)
	for b.undo(0); len(direct) > 0; {
		before := len(direct)
		if direct = slices.DeleteFunc(direct, func(h hop) bool { return h.from == h.to || b.move(h.piece, h.to, h.aim) }); len(direct) == before {
			return winding
		}
	}
	return b.hops
}

// measure returns the present measures, as After.
func (b *balancer) measure() []model.Measure {
	last := model.Measure{Aim: model.AimPacking, After: float64(b.inUse())}
	if b.Algorithm == model.SpreadOut {
		last = model.Measure{Aim: model.AimLoad, After: b.deviation()}
	}
	return []model.Measure{{Aim: model.AimSpread, After: b.spreadError()}, {Aim: model.AimCrowding, After: float64(b.crowding())}, last}
}
