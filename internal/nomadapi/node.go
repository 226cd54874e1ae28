package nomadapi

import (
	"errors"
	"net"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var nodeRoutes = []route.Route{
	{Get: "/v1/nodes", Allow: scope(acl.NodeScope, acl.Read), Do: nodeList.Serve},
	{Get: "/v1/node/{node}", Allow: scope(acl.NodeScope, acl.Read), Do: route.Read(readNode)},
	{Get: "/v1/node/{node}/allocations", Allow: scope(acl.NodeScope, acl.Read), Do: nodeAllocs.Serve},
}

var nodeList = route.List[*model.Node, nodeStub]{
	From: route.ByID(store.Nodes, func(node *model.Node) model.ID { return node.ID }),
	View: func(r *route.Request, _ *store.Snapshot) (func(*model.Node) nodeStub, error) {
		resources, errResources := r.Bool("resources", false)
		os, errOS := r.Bool("os", false)
		return func(node *model.Node) nodeStub { return newNodeStub(node, resources, os) }, errors.Join(errResources, errOS)
	},
	Subject: route.Whole(func(_ *store.Snapshot, node *model.Node) any {
		stub := newNodeStub(node, false, false)
		return struct {
			nodeView
			Address, Version string
		}{newNodeView(node), stub.Address, stub.Version}
	}),
}

var nodeAllocs = route.List[*model.Alloc, allocView]{
	From: route.Among(func(r *route.Request, s *store.Snapshot) ([]*model.Alloc, error) {
		id, _ := r.ID("node") // as in Nomad, what names no node has no allocations
		return store.AllocsByNode.List(s, id), nil
	}, allocID),
	Keep: func(r *route.Request) func(*model.Alloc) bool {
		readable := permitted(r, acl.ReadJob)
		return func(alloc *model.Alloc) bool { return readable(alloc.Job.Namespace) }
	},
	View: inState(newAllocView),
}

func readNode(r *route.Request, s *store.Snapshot) (nodeView, error) {
	node, err := find(r, s, store.Nodes, "node")
	if err != nil {
		return nodeView{}, err
	}
	return newNodeView(node), nil
}

type nodeView struct {
	*model.Node
	NodeResources nodeResources
	Drain         bool
	SecretID      string // always empty, as in Nomad
	// These are never null, so that a script may iterate over them.
	HostVolumes                                 map[string]model.NodeVolume
	Links, CSIControllerPlugins, CSINodePlugins struct{}
}

// nodeResources adds the older form of NodeNetworks.
type nodeResources struct {
	*model.NodeResources
	Networks []model.Network
	Devices  []struct{} // none
}

func newNodeView(node *model.Node) nodeView {
	return nodeView{Node: node, HostVolumes: volumesOf(node), Drain: node.DrainStrategy != nil, NodeResources: newNodeResources(node)}
}

var noVolumes = map[string]model.NodeVolume{}

func volumesOf(node *model.Node) map[string]model.NodeVolume {
	if node.HostVolumes == nil {
		return noVolumes
	}
	return node.HostVolumes
}

func newNodeResources(node *model.Node) nodeResources {
	view := nodeResources{NodeResources: &node.NodeResources}
	for _, network := range view.NodeNetworks {
		if network.Mode != model.HostMode {
			view.Networks = append(view.Networks, model.Network{Mode: network.Mode})
		}
		for _, address := range network.Addresses {
			cidr := address.Address + "/32"
			if address.Family == "ipv6" {
				cidr = address.Address + "/128"
			}
			view.Networks = append(view.Networks, model.Network{Mode: network.Mode, Device: network.Device, CIDR: cidr, IP: address.Address, MBits: network.Speed})
		}
	}
	return view
}

type nodeStub struct {
	ID                        model.ID
	Address, Datacenter, Name string
	NodeClass, NodePool       string
	Version                   string
	Drain                     bool
	LastDrain                 *model.DrainRecord
	SchedulingEligibility     model.Eligibility
	Status                    model.NodeStatus
	StatusDescription         string
	Drivers                   map[string]model.Driver
	HostVolumes               map[string]model.NodeVolume
	Attributes                map[string]string        `json:",omitzero"`
	NodeResources             *nodeResources           `json:",omitzero"`
	ReservedResources         *model.ReservedResources `json:",omitzero"`
	model.Stamp
}

func newNodeStub(node *model.Node, withResources, withOS bool) nodeStub {
	stub := nodeStub{
		ID: node.ID, Datacenter: node.Datacenter, Name: node.Name, NodeClass: node.NodeClass, NodePool: node.NodePool,
		Version: node.Attributes.Get("nomad.version"), SchedulingEligibility: node.SchedulingEligibility,
		Drain: node.DrainStrategy != nil, LastDrain: node.LastDrain,
		Status: node.Status, StatusDescription: node.StatusDescription, Drivers: node.Drivers, HostVolumes: volumesOf(node), Stamp: node.Stamp,
	}
	stub.Address, _, _ = net.SplitHostPort(node.HTTPAddr)
	if withResources {
		stub.NodeResources, stub.ReservedResources = new(newNodeResources(node)), &node.ReservedResources
	}
	if withOS {
		stub.Attributes = map[string]string{"os.name": node.Attributes.Get("os.name")}
	}
	return stub
}
