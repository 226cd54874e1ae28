package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func serverCommands() []command.Command {
	return []command.Command{
		{Name: "server", Summary: "List, join and remove servers"},
		{Name: "server members", Define: remote(serverMembers), Summary: "List the servers of every region"},
		{
			Name: "server join", Args: "ADDRESS...", Define: remote(serverJoin),
			Summary: "Have a server meet others", Help: "An ADDRESS is that of gossip, whose port is 4648 by default.",
		},
		{
			Name: "server force-leave", Args: "NAME", Define: remote(serverForceLeave),
			Summary: "Remove a server that has failed", Help: `NAME is as "server members" shows it. A server that is alive comes back.`,
		},
	}
}

func serverMembers(c *remoteCall) func() error {
	format := c.formatFlags()
	c.verboseFlag()
	c.Flags.BoolVar(&c.verbose, "detailed", false, "")
	c.uiFlag("/ui/servers")
	return func() error {
		reply, err := c.api.Agent().Members()
		if err != nil {
			return err
		}
		slices.SortStableFunc(reply.Members, func(a, b *api.AgentMember) int { return strings.Compare(a.Tags["region"], b.Tags["region"]) })
		if format.Chosen() {
			return format.Print(c.Out, reply.Members)
		}
		leaders := c.leaders(reply.Members)
		output.Table(c.Out, reply.Members, func(r *output.Record, m *api.AgentMember) {
			r.Add("Name", m.Name)
			r.Add("Address", m.Addr)
			r.Add("Port", m.Port)
			r.Add("Status", m.Status)
			r.Add("Leader", m.Status == "alive" && leaders[m.Tags["region"]] == net.JoinHostPort(m.Tags["rpc_addr"], m.Tags["port"]))
			if c.verbose {
				r.Add("Protocol", m.ProtocolCur)
			}
			r.Add("Raft Version", m.Tags["raft_vsn"])
			r.Add("Build", m.Tags["build"])
			r.Add("Datacenter", m.Tags["dc"])
			r.Add("Region", m.Tags["region"])
			if c.verbose {
				r.Add("Tags", output.Pairs(m.Tags, "%s=%s", ","))
			}
		})
		return nil
	}
}

// leaders asks each region for its leader's RPC address.
func (c *remoteCall) leaders(members []*api.AgentMember) map[string]string {
	leaders := map[string]string{}
	for _, member := range members {
		region := member.Tags["region"]
		if _, asked := leaders[region]; asked || member.Status != "alive" {
			continue
		}
		var err error
		if leaders[region], err = c.api.Status().RegionLeader(region); err != nil {
			c.Warn(fmt.Sprintf("the leader of region %q is not known: %v", region, err))
		}
	}
	return leaders
}

func serverJoin(c *remoteCall) func() error {
	return func() error {
		joined, err := c.api.Agent().Join(c.Args...)
		if err != nil {
			return errors.New(strings.TrimSpace(err.Error()))
		}
		c.Out.Linef("Joined %d servers successfully", joined)
		return nil
	}
}

func serverForceLeave(c *remoteCall) func() error {
	prune := c.Flags.Bool("prune", false, "Take it off the list of members too.")
	return func() error {
		// The API accepts any name.
		reply, err := c.api.Agent().Members()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(reply.Members, func(m *api.AgentMember) bool { return m.Name == c.Args[0] }) {
			c.Warn(fmt.Sprintf("no server is called %q here; a name ends in its region, as in %q", c.Args[0], reply.Members[0].Name))
		}
		return c.api.Agent().ForceLeaveWithOptions(c.Args[0], api.ForceLeaveOpts{Prune: *prune})
	}
}
