package cli

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func nodeCommands() []command.Command {
	return []command.Command{
		{Name: "node", Summary: "Examine and maintain nodes, and manage their pools"},
		{
			Name: "node config", Args: "[ADDRESS...]", Define: remote(nodeConfig),
			Summary: "Show or replace the servers that a node knows", Help: "The node is the agent's own. An ADDRESS is a server's RPC address.",
		},
		{
			Name: "node drain", Args: "[NODE]", Define: remote(nodeDrain),
			Summary: "Move all work off a node",
			Help:    "Services move at the pace of their migrate blocks, and batch work may finish, until the deadline. The node stays ineligible afterwards.",
		},
		{Name: "node eligibility", Args: "[NODE]", Define: remote(nodeEligibility), Summary: "Allow or forbid new work on a node"},
		{Name: "node meta", Summary: "Read and change a node's metadata"},
		{Name: "node meta apply", Args: "[KEY=VALUE...]", Define: remote(nodeMetaApply), Summary: "Set or remove metadata on a running node"},
		{Name: "node meta read", Define: remote(nodeMetaRead), Summary: "Show a node's metadata, and where each key comes from"},
		{Name: "node status", Args: "[NODE]", Define: remote(nodeStatus), Summary: "List the nodes, or show one"},
	}
}

func (c *remoteCall) findNode(prefix string) (*api.NodeListStub, error) {
	return finder[*api.NodeListStub]{
		noun: "node", uuid: true, list: c.api.Nodes().List, table: nodeTable{remoteCall: c}.print,
		id: func(node *api.NodeListStub) string { return node.ID },
	}.find(c, prefix)
}

// ownNodeID is the ID of the node that the agent runs.
func (c *remoteCall) ownNodeID() (string, error) {
	self, err := c.api.Agent().Self()
	if err != nil {
		return "", err
	}
	id := self.Stats["client"]["node_id"]
	if id == "" {
		return "", errors.New("-self needs an agent that runs a client")
	}
	return id, nil
}

// nodeOrSelf defines -self, and returns what finds the node that it or the argument names.
func (c *remoteCall) nodeOrSelf() func() (*api.NodeListStub, error) {
	self := c.Flags.Bool("self", false, "Act on the agent's own node.")
	return func() (*api.NodeListStub, error) {
		if *self == (len(c.Args) > 0) {
			return nil, errors.New("give either a node or -self")
		}
		if !*self {
			return c.findNode(c.Args[0])
		}
		id, err := c.ownNodeID()
		if err != nil {
			return nil, err
		}
		return c.findNode(id)
	}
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
