package place

import (
	"github.com/muster/muster/internal/model"
)

// Shortfall says what keeps one more allocation of the group off each node.
// seated says that a system job needs no more on the nodes where it has one.
func (g *Group) Shortfall(seated bool) *model.Shortfall {
	why := &model.Shortfall{NodePool: g.spec.NodePool}
	count := func(counts *map[string]int, key string) {
		if key == "" {
			return
		}
		if *counts == nil {
			*counts = map[string]int{}
		}
		(*counts)[key]++
	}
	inPool, inDatacenter := g.scope[0], g.scope[1]
	for word, mask := range g.ledger.open {
		for s := range members(word, g.ledger.narrow(inPool, word, mask)) {
			if why.NodesInPool++; !g.ledger.passes(inDatacenter, s) {
				continue
			}
			node := g.ledger.accounts[s].node
			why.NodesEvaluated++
			count(&why.NodesAvailable, node.Datacenter)
			if g.spec.Type.PerNode() && g.own[s] > 0 && seated {
				continue
			}
			if unmet := g.unmet(s); unmet != "" {
				why.NodesFiltered++
				count(&why.ConstraintFiltered, unmet)
				count(&why.ClassFiltered, node.NodeClass)
			} else if lacking := g.exhausted(s); lacking != "" {
				why.NodesExhausted++
				count(&why.DimensionExhausted, lacking)
				count(&why.ClassExhausted, node.NodeClass)
			}
		}
	}
	return why
}

func (g *Group) unmet(s slot) string {
	if f := g.ledger.failed(g.filters, s); f != nil {
		return f.reason
	}
	if d := g.crowded(s, 0); d != nil {
		return d.reason
	}
	return ""
}

func (g *Group) exhausted(s slot) string {
	lacking := g.lacks(s)
	if lacking == "" {
		_, lacking = g.ledger.accounts[s].bind(g.ports, g.Random)
	}
	return lacking
}

// A Want is a group that waits for room.
type Want struct {
	job    *model.JobSpec
	group  *model.TaskGroup
	demand model.Capacity
	rank   Rank
	yields bool
}

// Want returns what to test nodes with while the group waits.
func (g *Group) Want() Want { return Want{g.spec, g.group, g.demand, g.Rank, g.yields} }

// AnyRoom returns a want that any node meets which passes the constraints.
func (w Want) AnyRoom() Want {
	w.demand, w.yields = model.Capacity{}, false
	return w
}

// Room is at most how many of a waiting group a node has room for, if it passes the group's
// constraints. It leaves ports and the job's other allocations to Place.
func (l *Ledger) Room(id model.ID, want Want) int {
	s, ok := l.slots[id]
	if !ok || !l.open.has(s) || !l.free[s].Holds(want.demand) {
		return 0
	}
	free := l.free[s]
	if want.yields {
		free = l.unkept(s, want.rank)
	}
	if !free.Holds(want.demand) || !l.passes(l.pool(want.job.NodePool), s) || !l.passes(l.datacenters(want.job.Datacenters), s) ||
		l.failed(l.requirements(want.job, want.group), s) != nil {
		return 0
	}
	times := func(free, each int64) int64 {
		if each == 0 {
			return model.MaxCount
		}
		return free / each
	}
	return int(min(times(free.CPU, want.demand.CPU), times(free.MemoryMB, want.demand.MemoryMB)))
}
