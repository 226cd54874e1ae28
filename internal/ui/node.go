package ui

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func nodePages() []page {
	mayRead := like(nodesCall())
	return []page{
		{Path: "/ui/clients/{node}", Allow: mayRead, Show: ofNode("node", readNode)},
		{Path: "/ui/clients/{node}/allocations", Allow: mayRead, Show: ofNode("allocs", readNodeAllocs)},
		{Path: "/ui/clients/{node}/attributes", Allow: mayRead, Show: ofNode("node-attributes", readAttributes)},
	}
}

func nodeForms() []form { return []form{{"drain", drainNode}} }

// A nodeFrame is one of a node's tabs, with the dialog of a drain.
type nodeFrame struct {
	view
	Node *model.Node
}

func ofNode[Data any](template string, read func(*visit, *mappedNode) Data) func(*visit) (view, error) {
	return show("node-frame", func(v *visit) (nodeFrame, error) {
		node, err := byPrefix(v.State, store.Nodes, "node", v.PathValue("node"))
		if err != nil {
			return nodeFrame{}, err
		}
		n, base := v.withAllocs(v.State)(node), nodeURL(node.ID)
		v.Head = head{Crumbs: []link{{Label: "Nodes", URL: "/ui/clients"}}, Title: node.Name, Mark: n.Mark}
		v.tabs(link{"Overview", base, template == "node"}, link{"Allocations", base + "/allocations", template == "allocs"},
			link{"Attributes", base + "/attributes", template == "node-attributes"})
		v.offerNodeActions(node)
		return nodeFrame{view{template, read(v, n)}, node}, nil
	})
}

func (v *visit) offerNodeActions(node *model.Node) {
	drain, eligibility := nomad("PUT /v1/node/%s/drain", node.ID), nomad("PUT /v1/node/%s/eligibility", node.ID)
	switch {
	case node.DrainStrategy != nil:
		v.offer(button{Label: "Change the drain", Icon: "pencil", Dialog: "drain", Call: drain})
		v.offer(button{
			Label: "Cancel the drain", Icon: "x", Call: drain, Body: api.NodeUpdateDrainRequest{MarkEligible: true}, Done: "Canceled the drain",
			Confirm: fmt.Sprintf("This lets %s take allocations again. What has moved stays moved.", node.Name),
		})
		return
	case node.SchedulingEligibility == model.Eligible:
		v.offer(button{
			Label: "Make ineligible", Icon: "pause", Call: eligibility, Body: api.NodeUpdateEligibilityRequest{Eligibility: string(model.Ineligible)},
			Confirm: fmt.Sprintf("Nothing more will be placed on %s. What runs there stays.", node.Name), Done: "Made ineligible",
		})
	default:
		v.offer(button{
			Label: "Make eligible", Icon: "play", Call: eligibility, Body: api.NodeUpdateEligibilityRequest{Eligibility: string(model.Eligible)}, Done: "Made eligible",
		})
	}
	if node.Status != model.NodeDown {
		v.offer(button{Label: "Drain", Icon: "log-in", Danger: true, Dialog: "drain", Call: drain})
		return
	}
	v.offer(button{
		Label: "Purge", Icon: "trash", Danger: true, Call: nomad("PUT /v1/node/%s/purge", node.ID), Done: "Purged " + node.Name, Then: "/ui/clients",
		Confirm: fmt.Sprintf("This forgets %s. If its agent comes back, it joins as a new node.", node.Name),
	})
}

func drainNode(s *submission) (outcome, error) {
	spec := api.DrainSpec{IgnoreSystemJobs: s.Has("keep-system")}
	switch s.Get("until") {
	case "now":
		spec.Deadline = -1
	case "deadline":
		if spec.Deadline, _ = time.ParseDuration(strings.TrimSpace(s.Get("deadline"))); spec.Deadline <= 0 {
			return outcome{}, model.Invalidf("Give the deadline as a time such as 30m or 2h.")
		}
	}
	request := api.NodeUpdateDrainRequest{DrainSpec: &spec}
	if message := s.Get("message"); message != "" {
		request.Meta = map[string]string{"message": message}
	}
	return outcome{Toast: "The drain has begun"}, s.Ask(nomad("PUT /v1/node/%s/drain", s.Get("node")), request, nil)
}

type nodeOverview struct {
	*mappedNode
	Pool    link
	Tiles   []tile
	Allocs  []allocRow
	Engines []driverRow
	Events  []model.NodeEvent // the latest first
	Partial bool
}

type driverRow struct {
	Name, Detail string
	Mark         mark
}

func readNode(v *visit, n *mappedNode) nodeOverview {
	o := nodeOverview{
		mappedNode: n, Pool: link{Label: n.NodePool}, Events: slices.Clone(n.Events), Partial: !v.Grant.IsManagement(),
		Tiles: capacityTiles(n.Taken, n.Capacity(), nodeURL(n.ID)+"/allocations"),
	}
	if v.Grant.Pool(n.NodePool, acl.PoolRead) {
		o.Pool.URL = poolURL(n.NodePool)
	}
	slices.Reverse(o.Events)
	o.Allocs = v.firstAllocs(n.allocs)
	for _, name := range slices.Sorted(maps.Keys(n.Drivers)) {
		driver := driverRow{name, n.Drivers[name].HealthDescription, mark{idle, "not detected"}}
		if n.Drivers[name].Healthy {
			driver.Mark, driver.Detail = mark{good, "healthy"}, ""
		} else if n.Drivers[name].Detected {
			driver.Mark = mark{bad, "unhealthy"}
		}
		o.Engines = append(o.Engines, driver)
	}
	return o
}

func capacityTiles(taken, whole model.Capacity, address string) []tile {
	one := func(label string, taken, whole int64, words func(int64) string) tile {
		used := usage(taken, whole)
		return tile{label + " allocated", address, used.Label, words(taken) + " of " + words(whole), used}
	}
	return []tile{one("CPU", taken.CPU, whole.CPU, megahertz), one("Memory", taken.MemoryMB, whole.MemoryMB, megabytes), one("Disk", taken.DiskMB, whole.DiskMB, megabytes)}
}

// Since is when the node's status last changed.
func (o nodeOverview) Since() model.Instant { return model.At(time.Unix(o.StatusUpdatedAt, 0)) }

func readNodeAllocs(v *visit, n *mappedNode) listing[allocRow] {
	readable := v.Grant.Permitted(acl.ReadJob)
	return v.allocTable(slices.DeleteFunc(store.AllocsByNode.List(v.State, n.ID), func(a *model.Alloc) bool { return !readable(a.Job.Namespace) }))
}

type attributes struct {
	Filters          *filters
	Meta, Attributes map[string]string
}

func readAttributes(v *visit, n *mappedNode) attributes {
	a := attributes{v.filters("Filter by key or value"), n.Meta.Map(), n.Attributes.Map()}
	for _, pairs := range []map[string]string{a.Meta, a.Attributes} {
		maps.DeleteFunc(pairs, func(key, value string) bool { return !a.Filters.match(key, value) })
	}
	return a
}
