package ui

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// maxCards is the most nodes that are shown with their allocations. Beyond it each is one square.
const maxCards = 24

// A nodeMap shows all nodes at once, by datacenter and pool.
type nodeMap struct {
	Districts []district
	Dense     bool
}

type district struct {
	Datacenter, Pool string
	Nodes            []*mappedNode
}

type mappedNode struct {
	*model.Node
	Mark   mark
	Taken  model.Capacity
	allocs []*model.Alloc
}

func mapNode(node *model.Node, live []*model.Alloc) *mappedNode {
	n := &mappedNode{Node: node, Mark: markOfWord(string(node.Status)), allocs: live}
	switch {
	case node.Status != model.NodeReady:
	case node.DrainStrategy != nil:
		n.Mark = mark{busy, "draining"}
	case !node.Schedulable():
		n.Mark = mark{idle, "ineligible"}
	}
	for _, a := range live {
		n.Taken = n.Taken.Plus(a.Demand())
	}
	return n
}

func (n *mappedNode) CPU() bar     { return usage(n.Taken.CPU, n.Capacity().CPU) }
func (n *mappedNode) Memory() bar  { return usage(n.Taken.MemoryMB, n.Capacity().MemoryMB) }
func (n *mappedNode) Cells() cells { return cellsOf(n.allocs) }

func newNodeMap(nodes []*mappedNode) *nodeMap {
	slices.SortStableFunc(nodes, func(a, b *mappedNode) int {
		return cmp.Or(cmp.Compare(a.Datacenter, b.Datacenter), cmp.Compare(a.NodePool, b.NodePool), cmp.Compare(a.Name, b.Name))
	})
	m := &nodeMap{Dense: len(nodes) > maxCards}
	for i, n := range nodes {
		if i == 0 || n.Datacenter != nodes[i-1].Datacenter || n.NodePool != nodes[i-1].NodePool {
			m.Districts = append(m.Districts, district{Datacenter: n.Datacenter, Pool: n.NodePool})
		}
		d := &m.Districts[len(m.Districts)-1]
		d.Nodes = append(d.Nodes, n)
	}
	return m
}

// Columns is what <muster-squares> draws. A list for each field packs to a fifth of the markup's size.
func (d district) Columns() (string, error) {
	var c struct {
		ID, Name, State     []string
		Allocs, CPU, Memory []int64
	}
	for _, n := range d.Nodes {
		has := n.Capacity()
		c.ID, c.Name, c.State = append(c.ID, n.ID.String()[:idStart]), append(c.Name, n.Name), append(c.State, n.Mark.Text)
		c.Allocs = append(c.Allocs, int64(len(n.allocs)))
		c.CPU, c.Memory = append(c.CPU, 100*n.Taken.CPU/max(has.CPU, 1)), append(c.Memory, 100*n.Taken.MemoryMB/max(has.MemoryMB, 1))
	}
	text, err := json.Marshal(c, model.JSON)
	return string(text), err
}

// idStart is how much of an ID's text tells thousands of nodes apart.
const idStart = 11
