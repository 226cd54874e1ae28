package consulcli

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/serf/serf"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func memberCommands() []command.Command {
	return []command.Command{
		{Name: "members", Define: remote(members), Summary: "List the datacenter's agents", Help: "It exits with 2 if none matches."},
		{Name: "join", Args: "ADDRESS...", Define: remote(join), Summary: "Have the agent join the servers at gossip addresses"},
		{Name: "leave", Define: remote(leave), Summary: "Have the agent leave its datacenter and stop"},
		{
			Name: "force-leave", Args: "NAME", Define: remote(forceLeave),
			Summary: "Declare that a failed agent has left", Help: "Its services leave the catalog with it.",
		},
		{
			Name: "rtt", Args: "SERVER [SERVER]", Define: remote(roundTrip),
			Summary: "Estimate the round trip between two servers", Help: "The second is by default the agent that is asked.",
		},
	}
}

func members(c *remoteCall) func() error {
	var options consul.MembersOpts
	c.Flags.BoolVar(&options.WAN, "wan", false, "List the servers of all datacenters.")
	c.Flags.StringVar(&options.Filter, "filter", "", "List only those that pass this `expression`.")
	detailed := c.Flags.Bool("detailed", false, "Show their tags.")
	status := c.Flags.String("status", ".*", "List only those whose status matches this `regexp`.")
	c.Flags.Refuse("segment", "muster has no network segments")
	return func() error {
		wanted, err := regexp.Compile(*status)
		if err != nil {
			return fmt.Errorf("-status: %w", err)
		}
		members, err := c.api.Agent().MembersOpts(options)
		if err != nil {
			return err
		}
		statusOf := func(m *consul.AgentMember) string { return serf.MemberStatus(m.Status).String() }
		if members = slices.DeleteFunc(members, func(m *consul.AgentMember) bool { return !wanted.MatchString(statusOf(m)) }); len(members) == 0 {
			return command.Exit(2)
		}
		slices.SortStableFunc(members, func(a, b *consul.AgentMember) int { return strings.Compare(a.Tags["role"], b.Tags["role"]) }) // servers first
		output.Table(c.Out, members, func(r *output.Record, m *consul.AgentMember) {
			r.Add("Node", m.Name)
			r.Add("Address", net.JoinHostPort(m.Addr, strconv.Itoa(int(m.Port))))
			r.Add("Status", statusOf(m))
			describeMember(r, m, *detailed)
		})
		return nil
	}
}

func describeMember(r *output.Record, m *consul.AgentMember, detailed bool) {
	if detailed {
		r.Add("Tags", output.Pairs(m.Tags, "%s=%s", ","))
		return
	}
	role, segment := "client", "<default>"
	if m.IsConsulServer() {
		role, segment = "server", "<all>"
	}
	r.Add("Type", role)
	r.Add("Build", m.Tags["build"])
	r.Add("Protocol", m.Tags["vsn"])
	r.Add("DC", m.Tags["dc"])
	r.Add("Partition", "default")
	r.Add("Segment", segment)
}

func join(c *remoteCall) func() error {
	wan := c.Flags.Bool("wan", false, "Join the servers of another datacenter.")
	return func() error {
		var failures []error
		for _, address := range c.Args {
			if err := c.api.Agent().Join(address, *wan); err != nil {
				failures = append(failures, fmt.Errorf("joining %s: %w", address, err))
			}
		}
		if len(failures) == len(c.Args) {
			return errors.Join(failures...)
		}
		for _, err := range failures {
			c.Warn(err.Error())
		}
		c.Out.Linef("Successfully joined cluster by contacting %d nodes.", len(c.Args)-len(failures))
		return nil
	}
}

func leave(c *remoteCall) func() error {
	return func() error {
		err := c.api.Agent().Leave()
		if err == nil {
			c.Out.Linef("Graceful leave complete")
		}
		return err
	}
}

func forceLeave(c *remoteCall) func() error {
	var options consul.ForceLeaveOpts
	c.Flags.BoolVar(&options.Prune, "prune", false, "Take it off the list of members too.")
	c.Flags.BoolVar(&options.WAN, "wan", false, "Look only among the servers of all datacenters.")
	return func() error { return c.api.Agent().ForceLeaveOpts(c.Args[0], options) }
}
