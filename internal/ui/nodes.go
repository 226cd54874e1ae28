package ui

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func nodesCall() call { return nomad("GET /v1/nodes") }

func nodeListPages() []page {
	return []page{{Path: "/ui/clients", Allow: like(nodesCall()), Show: show("nodes", listNodes)}}
}

type nodeList struct {
	Tally []*tallied
	Nodes listing[*mappedNode]
	// Partial says that the token may miss allocations, which then do not count.
	Partial bool
}

func listNodes(v *visit) (nodeList, error) {
	v.Head.Title = "Nodes"
	var nodes []*mappedNode
	datacenters, pools, classes := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for node := range store.Nodes.All(v.State) {
		nodes = append(nodes, mapNode(node, nil))
		datacenters[node.Datacenter], pools[node.NodePool], classes[node.NodeClass] = true, true, true
	}
	delete(classes, "")
	f := v.filters("Name, ID, address or key=value")
	inDatacenter := v.choose(f, "datacenter", "All datacenters", slices.Sorted(maps.Keys(datacenters))...)
	inPool := v.choose(f, "pool", "All pools", slices.Sorted(maps.Keys(pools))...)
	ofClass := v.choose(f, "class", "All classes", slices.Sorted(maps.Keys(classes))...)
	nodes = slices.DeleteFunc(nodes, func(n *mappedNode) bool {
		return !inDatacenter(n.Datacenter) || !inPool(n.NodePool) || !ofClass(n.NodeClass) || !f.matchNode(n.Node)
	})
	tally, nodes := tallyOf(v, f, nodes, func(n *mappedNode) mark { return n.Mark })

	// Allocations are read only for the rows that are shown, unless the order depends on them.
	v.choose(f, "order", "Troubled first", "most CPU", "most memory", "most allocations")
	fill := v.withAllocs(v.State)
	rank, row := (*mappedNode).urgency, func(n *mappedNode) *mappedNode { return fill(n.Node) }
	if load := nodeLoads[v.Query.Get("order")]; load != nil {
		store.Allocs.Watch(v.State, nil)
		fill = v.withAllocs(v.State.Unwatched())
		for i, n := range nodes {
			nodes[i] = fill(n.Node)
		}
		rank, row = func(n *mappedNode) int { return -load(n) }, itself
	}
	slices.SortFunc(nodes, func(a, b *mappedNode) int {
		if by := rank(a) - rank(b); by != 0 {
			return by
		}
		return cmp.Or(strings.Compare(a.Name, b.Name), a.ID.Compare(b.ID))
	})
	none := empty{Icon: "server", Title: "No nodes yet", Text: "An agent with its client enabled shows here once it has joined.", Command: "muster agent -client -servers ADDRESS"}
	return nodeList{tally, list(v, f, nodes, row, none), !v.Grant.IsManagement()}, nil
}

// nodeLoads give shares in thousandths.
var nodeLoads = map[string]func(*mappedNode) int{
	"most CPU":         func(n *mappedNode) int { return int(1000 * n.Taken.CPU / max(n.Capacity().CPU, 1)) },
	"most memory":      func(n *mappedNode) int { return int(1000 * n.Taken.MemoryMB / max(n.Capacity().MemoryMB, 1)) },
	"most allocations": (*mappedNode).Live,
}

// urgency puts a node that has been set aside before the many that are well.
func (n *mappedNode) urgency() int {
	if n.Mark.Tone == good {
		return math.MaxInt8
	}
	return n.Mark.urgency()
}

// Live counts the allocations that take room.
func (n *mappedNode) Live() int { return len(n.allocs) }

// matchNode takes a word with = for the exact value of a meta key or an attribute.
func (f *filters) matchNode(node *model.Node) bool {
	for word := range strings.FieldsSeq(f.Text) {
		if key, want, isPair := strings.Cut(word, "="); isPair {
			if node.Meta.Get(key) != want && node.Attributes.Get(key) != want {
				return false
			}
		} else if word = strings.ToLower(word); !strings.Contains(strings.ToLower(node.Name), word) &&
			!node.ID.HasPrefix(word) && !strings.HasPrefix(node.CatalogAddress(), word) {
			return false
		}
	}
	return true
}

// withAllocs returns what adds to a node the live allocations that the user may read.
func (v *visit) withAllocs(s *store.Snapshot) func(*model.Node) *mappedNode {
	readable := v.Grant.Permitted(acl.ReadJob)
	return func(node *model.Node) *mappedNode {
		return mapNode(node, slices.DeleteFunc(store.AllocsByNode.List(s, node.ID), func(a *model.Alloc) bool { return !a.Live() || !readable(a.Job.Namespace) }))
	}
}

func findNodes(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(v.May(nodesCall()), store.Nodes.All(v.State), func(node *model.Node) (hit, bool) {
		return hit{"server", node.Name, "node in " + node.Datacenter, nodeURL(node.ID)}, f.matchNode(node)
	})
}
