package cli

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func nodeCommands() []command.Command {
	return []command.Command{
		{Name: "node", Summary: "Examine nodes and manage their pools"},
		{Name: "node status", Args: "[NODE]", Define: remote(nodeStatus), Summary: "List the nodes, or show one"},
	}
}

func (c *remoteCall) findNode(prefix string) (*api.NodeListStub, error) {
	return finder[*api.NodeListStub]{
		noun: "node", uuid: true, list: c.api.Nodes().List, table: nodeTable{remoteCall: c}.print,
		id: func(node *api.NodeListStub) string { return node.ID },
	}.find(c, prefix)
}

// A nodeTable lists nodes, with the optional columns that are set.
type nodeTable struct {
	*remoteCall
	os      bool
	running map[string]int // allocations by node
}

func (t nodeTable) print(p *output.Printer, nodes []*api.NodeListStub) {
	if len(nodes) == 0 {
		p.Linef("No nodes registered")
	}
	output.Table(p, nodes, func(r *output.Record, node *api.NodeListStub) {
		r.Add("ID", t.id(node.ID))
		r.Add("Node Pool", node.NodePool)
		r.Add("DC", node.Datacenter)
		r.Add("Name", node.Name)
		r.Add("Class", node.NodeClass)
		if t.os {
			r.Add("OS", node.Attributes["os.name"])
		}
		if t.verbose {
			r.Add("Address", node.Address)
			r.Add("Version", node.Version)
		}
		r.Add("Drain", node.Drain)
		r.Add("Eligibility", node.SchedulingEligibility)
		r.Add("Status", node.Status)
		if t.running != nil {
			r.Add("Running Allocs", t.running[node.ID])
		}
	})
}
