package cli

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func nodeIdentityCommands() []command.Command {
	return []command.Command{
		{Name: "node identity", Summary: "Show and renew what the servers have signed about a node"},
		{Name: "node identity get", Args: "[NODE]", Define: remote(nodeIdentityGet), Summary: "Show the claims of a node's identity"},
		{Name: "node identity renew", Args: "[NODE]", Define: remote(nodeIdentityRenew), Summary: "Have a node get a new identity"},
		{Name: "node intro", Summary: "Introduce new nodes to the servers"},
		{
			Name: "node intro create", Define: remote(nodeIntroCreate), Summary: "Print a token for \"agent -client-intro-token\"",
			Help: "Any number of nodes that fit it can use it until it expires.",
		},
	}
}

// nodeArgument returns the whole ID of the node that the argument names, or without one nothing, for the agent's own.
func (c *remoteCall) nodeArgument() (string, error) {
	if len(c.Args) == 0 {
		return "", nil
	}
	node, err := c.findNode(c.Args[0])
	return orZero(node).ID, err
}

func nodeIdentityGet(c *remoteCall) func() error {
	show := showing(c, func(p *output.Printer, claims map[string]any) {
		output.Table(p, output.Keys(claims), func(r *output.Record, name string) {
			r.Add("Claim Key", name)
			if seconds, ok := claims[name].(float64); ok {
				r.Add("Claim Value", time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339))
			} else {
				r.Add("Claim Value", claims[name])
			}
		})
	})
	return func() error {
		node, err := c.nodeArgument()
		if err != nil {
			return err
		}
		identity, err := c.api.Nodes().Identity().Get(&api.NodeIdentityGetRequest{NodeID: node}, nil)
		return show(orZero(identity).Claims, err)
	}
}

func nodeIdentityRenew(c *remoteCall) func() error {
	return func() error {
		node, err := c.nodeArgument()
		if err == nil {
			_, err = c.api.Nodes().Identity().Renew(&api.NodeIdentityRenewRequest{NodeID: node}, nil)
		}
		return err
	}
}

func nodeIntroCreate(c *remoteCall) func() error {
	var request api.ACLIdentityClientIntroductionTokenRequest
	c.Flags.StringVar(&request.NodeName, "node-name", "", "Admit only a node of this `name`.")
	c.Flags.StringVar(&request.NodePool, "node-pool", "", "Admit nodes to this `pool`, instead of \"default\".")
	c.Flags.DurationVar(&request.TTL, "ttl", 0, "Expire after this `duration`, instead of the servers' default.")
	show := showing(c, func(p *output.Printer, token *api.ACLIdentityClientIntroductionTokenResponse) {
		c.Err.Linef("Successfully generated client introduction token:\n")
		p.Linef("%s", token.JWT)
	})
	return func() error { return show.written(c.api.ACLIdentity().CreateClientIntroductionToken(&request, nil)) }
}
