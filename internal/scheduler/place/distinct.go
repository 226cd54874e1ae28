package place

import (
	"strconv"

	"github.com/muster/muster/internal/model"
)

// A distinct limits how many allocations may share a node, or a value of one of its properties.
type distinct struct {
	reason   string
	among    census // the job's or the group's
	property string // "" for the node itself
	limit    int
	counts   map[string]int
}

func (g *Group) addDistincts() {
	add := func(constraints []model.Constraint, among census) {
		for _, c := range constraints {
			switch c.Operand {
			case model.DistinctHosts:
				if on, err := strconv.ParseBool(c.RTarget); on || err != nil {
					g.distincts = append(g.distincts, &distinct{reason: c.Operand, among: among, limit: 1})
				}
			case model.DistinctProperty:
				limit, _ := strconv.Atoi(c.RTarget)
				d := &distinct{c.Operand + ": " + c.LTarget, among, c.LTarget, max(limit, 1), map[string]int{}}
				for s, n := range among {
					if node := g.ledger.accounts[s].node; node != nil {
						d.add(node, n)
					}
				}
				g.distincts = append(g.distincts, d)
			}
		}
	}
	add(g.spec.Constraints, g.all)
	add(g.group.Constraints, g.own)
	for _, task := range g.group.Tasks {
		add(task.Constraints, g.own)
	}
}

func (d *distinct) add(node *model.Node, n int) {
	if value, set := node.Resolve(d.property); set && d.property != "" {
		d.counts[value] += n
	}
}

// crowded returns the limit, if any, that forbids a node an allocation. besides is 1
// for an allocation that is there already, and so is in the counts.
func (g *Group) crowded(s slot, besides int) *distinct {
	for _, d := range g.distincts {
		count, set := d.among[s], true
		if d.property != "" {
			var value string
			value, set = g.ledger.accounts[s].node.Resolve(d.property)
			count = d.counts[value]
		}
		if !set || count-besides >= d.limit {
			return d
		}
	}
	return nil
}
