package place

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Group places the allocations of one task group. Use one at a time.
type Group struct {
	*Job
	spec       *model.JobSpec
	group      *model.TaskGroup
	demand     model.Capacity // without its cores, whose speed is the node's
	cores      int
	ports      []model.Port
	scope      []*filter // the nodes that it is to be compared with at all
	common     []*filter // what all its allocations ask of a node
	filters    []*filter // those, and what the one that it is aimed at asks
	volumes    []model.VolumeRequest
	affinities []affinity
	distincts  []*distinct
	spreads    []*spread
	own        census
	search     search
	yields     bool   // as the request that it is aimed at does
	hopeless   bitset // nodes where no eviction would make room
}

type affinity struct {
	*filter
	weight float64 // its share of all the group's weights, with its sign
}

// Group turns to a group of one of the job's versions.
func (j *Job) Group(spec *model.JobSpec, group *model.TaskGroup) *Group {
	l := j.ledger
	g := &Group{
		Job: j, spec: spec, group: group, demand: group.Demand(), own: j.census(group.Name),
		scope: []*filter{l.pool(spec.NodePool), l.datacenters(spec.Datacenters)}, common: l.requirements(spec, group),
	}
	g.filters = g.common
	for port := range group.Ports() {
		g.ports = append(g.ports, port)
	}
	for _, task := range group.Tasks {
		g.cores += task.Resources.Cores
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
	if g.search.begun && g.ledger.open.has(s) && g.suits(s) {
		g.consider(s)
	}
}

// suits reports whether a node passes the tests of it by itself.
func (g *Group) suits(s slot) bool {
	return g.ledger.accounts[s].node != nil && g.ledger.failed(g.scope, s) == nil && g.ledger.failed(g.filters, s) == nil
}

// suited returns those of the slots in one word that suit the group.
func (g *Group) suited(word int, mask uint64) uint64 {
	for _, filters := range [][]*filter{g.scope, g.filters} {
		for _, f := range filters {
			mask = g.ledger.narrow(f, word, mask)
		}
	}
	return mask
}

// Keeps reports whether a live allocation of the group may stay on its node.
func (g *Group) Keeps(alloc *model.Alloc) bool {
	g.Aim(Request{Index: alloc.Index})
	s := g.ledger.slots[alloc.NodeID]
	fails := func(f *filter) bool { return !g.ledger.passes(cmp.Or(f.milder, f), s) }
	return g.ledger.accounts[s].node != nil && !slices.ContainsFunc(g.scope, fails) && !slices.ContainsFunc(g.filters, fails) && g.crowded(s, 1) == nil
}

// Targets lists the nodes that suit the group and take new allocations, whether or not they have room.
func (g *Group) Targets() (nodes []model.ID) {
	for word, mask := range g.ledger.open {
		for s := range members(word, g.suited(word, mask)) {
			if g.own[s] > 0 || g.crowded(s, 0) == nil {
				nodes = append(nodes, g.ledger.accounts[s].node.ID)
			}
		}
	}
	return nodes
}

func (g *Group) demandOn(s slot) model.Capacity {
	return g.demand.Plus(model.Capacity{CPU: int64(g.cores) * g.ledger.accounts[s].coreMHz()})
}

// lacks names the resource that a node has too little of, if any. Ports are for bind to judge.
func (g *Group) lacks(s slot) string {
	a := &g.ledger.accounts[s]
	switch free := g.ledger.free[s]; {
	case g.cores > 0 && len(a.freeCores(g.cores)) < g.cores:
		return "cores"
	case free.CPU < g.demandOn(s).CPU:
		return "cpu"
	case free.MemoryMB < g.demand.MemoryMB:
		return "memory"
	case free.DiskMB < g.demand.DiskMB:
		return "disk"
	case a.node.NodeMaxAllocs > 0 && a.claims >= a.node.NodeMaxAllocs:
		return "max allocation exceeded"
	case g.encroaches(s):
		return keptForGang
	case len(g.volumes) > 0:
		return g.busyVolume(s)
	}
	return ""
}

// crowd is how many of a group on one node cancel the best fit. Were it the whole count,
// as in Nomad, a search that always finds the fullest node would put most of a large group there.
const crowd = 16

// score rates a node by itself; its spread is rated with all the others that have its values.
func (g *Group) score(s slot) model.Score {
	score := model.Score{Fit: g.fit(s)}
	parts := float32(1)
	if n := g.own[s]; n > 0 {
		score.AntiAffinity = -float32(n+1) / float32(min(max(g.group.Count, 1), crowd))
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
	left, total := g.ledger.free[s].Minus(g.demandOn(s)), g.ledger.accounts[s].total
	curve := func(left, total int64) float64 { return math.Exp(math.Ln10 * float64(left) / float64(max(total, 1))) }
	fullness := float32(20-curve(left.CPU, total.CPU)-curve(left.MemoryMB, total.MemoryMB)) / 18
	if g.Algorithm == model.SpreadOut {
		return 1 - fullness
	}
	return fullness
}
