package place

import (
	"math"

	"github.com/muster/muster/internal/model"
)

// A Group places the allocations of one task group. Use one at a time.
type Group struct {
	*Job
	group      *model.TaskGroup
	demand     model.Capacity
	ports      []model.Port
	filters    []*filter
	affinities []affinity
	distincts  []*distinct
	spreads    []*spread
	own        census
	search     search
}

type affinity struct {
	*filter
	weight float64 // its share of all the group's weights, with its sign
}

// Group turns to one of the job's groups.
func (j *Job) Group(spec *model.TaskGroup) *Group {
	g := &Group{Job: j, group: spec, demand: spec.Demand(), filters: j.ledger.requirements(j.spec, spec), own: j.census(spec.Name)}
	for port := range spec.Ports() {
		g.ports = append(g.ports, port)
	}
	g.addAffinities()
	g.addDistincts()
	g.addSpreads()
	return g
}

func (g *Group) addAffinities() {
	var total float64
	add := func(affinities []model.Affinity) {
		for _, a := range affinities {
			g.affinities = append(g.affinities, affinity{g.ledger.constraint(a.Constraint()), float64(a.Weight)})
			total += math.Abs(float64(a.Weight))
		}
	}
	add(g.spec.Affinities)
	add(g.group.Affinities)
	for _, task := range g.group.Tasks {
		add(task.Affinities)
	}
	for i := range g.affinities {
		g.affinities[i].weight /= max(total, 1)
	}
}

// A Choice is a node for an allocation, which the ledger now holds there.
type Choice struct {
	Claim
	Score model.Score
}

// Place chooses a node, and the one to avoid only if there is no other.
func (g *Group) Place(avoid model.ID) (Choice, bool) {
	shunned, ok := g.ledger.slots[avoid]
	if !ok {
		shunned = -1
	}
	for {
		s, score, ok := g.best(shunned)
		if !ok {
			return Choice{}, false
		}
		a := &g.ledger.accounts[s]
		if ports, lacking := a.bind(g.ports, g.random); lacking == "" {
			claim := Claim{a.node.ID, g.demand, ports}
			g.ledger.hold(s, claim)
			g.tally(s, 1)
			return Choice{claim, score}, true
		}
	}
}

// Replace chooses a node for the successor of a live allocation of the group, which may
// have what that one holds. If there is none, the old one is left as it was.
func (g *Group) Replace(old *model.Alloc) (Choice, bool) {
	s := g.ledger.slots[old.NodeID]
	g.lend(old)
	g.tally(s, -1)
	choice, ok := g.Place(model.ID{})
	if !ok && len(g.distincts) > 0 {
		// Nodes that were passed over for the old one's sake are candidates again.
		g.search = search{}
		choice, ok = g.Place(model.ID{})
	}
	if !ok {
		g.ledger.Hold(g.lent[old.ID])
		delete(g.lent, old.ID)
		g.tally(g.ledger.slots[old.NodeID], 1)
	}
	return choice, ok
}

// Keeps reports whether a live allocation of the group may stay on its node.
func (g *Group) Keeps(alloc *model.Alloc) bool {
	s := g.ledger.slots[alloc.NodeID]
	if g.ledger.accounts[s].node == nil || g.ledger.failed(g.scope, s) != nil || g.ledger.failed(g.filters, s) != nil {
		return false
	}
	return g.crowded(s, 1) == nil
}

// tally notes that the group has n more allocations on a node.
func (g *Group) tally(s slot, n int) {
	g.count(g.group.Name, s, n)
	node := g.ledger.accounts[s].node
	if node == nil {
		return
	}
	for _, d := range g.distincts {
		d.add(node, n)
	}
	for _, sp := range g.spreads {
		sp.add(node, n)
	}
	if g.search.begun && g.ledger.open.has(s) && g.ledger.failed(g.scope, s) == nil && g.ledger.failed(g.filters, s) == nil {
		g.consider(s)
	}
}

// lacks names the resource that a node has too little of, if any. Ports are for bind to judge.
func (g *Group) lacks(s slot) string {
	switch free := g.ledger.free[s]; {
	case free.CPU < g.demand.CPU:
		return "cpu"
	case free.MemoryMB < g.demand.MemoryMB:
		return "memory"
	case free.DiskMB < g.demand.DiskMB:
		return "disk"
	}
	if a := &g.ledger.accounts[s]; a.node.NodeMaxAllocs > 0 && a.claims >= a.node.NodeMaxAllocs {
		return "max allocation exceeded"
	}
	return ""
}

// score rates a node by itself; its spread is rated with all the others that have its values.
func (g *Group) score(s slot) model.Score {
	score := model.Score{Fit: g.fit(s)}
	parts := float32(1)
	if n := g.own[s]; n > 0 {
		score.AntiAffinity = -float32(n+1) / float32(max(g.group.Count, 1))
		parts++
	}
	if len(g.affinities) > 0 {
		for _, a := range g.affinities {
			if g.ledger.passes(a.filter, s) {
				score.Affinity += float32(a.weight)
			}
		}
		parts++
	}
	score.Total = (score.Fit + score.AntiAffinity + score.Affinity) / parts
	return score
}

// fit is 0 for an empty node and 1 for one that the allocation would fill, or the reverse
// when spreading. The curve favours nodes whose processor and memory fill up together.
func (g *Group) fit(s slot) float32 {
	left, total := g.ledger.free[s].Minus(g.demand), g.ledger.accounts[s].total
	curve := func(left, total int64) float64 { return math.Exp(math.Ln10 * float64(left) / float64(max(total, 1))) }
	fullness := float32(20-curve(left.CPU, total.CPU)-curve(left.MemoryMB, total.MemoryMB)) / 18
	if g.algorithm == model.SpreadOut {
		return 1 - fullness
	}
	return fullness
}
