package consulcli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func operatorCommands() []command.Command {
	return []command.Command{
		{Name: "operator", Summary: "Look after the servers"},
		{Name: "operator raft", Summary: "Show and change which servers hold the log"},
		{Name: "operator raft list-peers", Define: remote(listPeers), Summary: "List the servers that hold the log"},
		{Name: "operator raft remove-peer", Define: remote(removePeer), Summary: "Remove a server from the Raft configuration"},
		{Name: "operator raft transfer-leader", Define: remote(transferLeader), Summary: "Make another voter the leader"},
		{Name: "operator autopilot", Summary: "Show and change how the leader looks after the servers"},
		{Name: "operator autopilot get-config", Define: remote(getAutopilot), Summary: "Show autopilot's settings"},
		{
			Name: "operator autopilot set-config", Define: remote(setAutopilot),
			Summary: "Change autopilot's settings", Help: "Those without a flag stay as they are.",
		},
		{Name: "operator autopilot state", Define: remote(autopilotState), Summary: "Show the health of the servers"},
		{Name: "keyring", Define: remote(keyring), Summary: "Manage the keys that encrypt the servers' gossip"},
	}
}

func listPeers(c *remoteCall) func() error {
	return func() error {
		configuration, err := c.api.Operator().RaftGetConfiguration(c.query())
		if err != nil {
			return err
		}
		output.Table(c.Out, configuration.Servers, func(r *output.Record, server *consul.RaftServer) {
			r.Add("Node", server.Node)
			r.Add("ID", server.ID)
			r.Add("Address", server.Address)
			r.Add("State", map[bool]string{true: "leader", false: "follower"}[server.Leader])
			r.Add("Voter", server.Voter)
			r.Add("RaftProtocol", server.ProtocolVersion)
		})
		return nil
	}
}

func removePeer(c *remoteCall) func() error {
	id := c.Flags.String("id", "", "The server's `ID`.")
	address := c.Flags.String("address", "", "The server's RPC `address`, as IP:port.")
	return func() error {
		if (*id == "") == (*address == "") {
			return errors.New("give either -id or -address")
		}
		remove, kind := c.api.Operator().RaftRemovePeerByID, "id"
		if *id == "" {
			remove, kind = c.api.Operator().RaftRemovePeerByAddress, "address"
		}
		err := remove(cmp.Or(*id, *address), nil)
		if err == nil {
			c.Out.Linef("Removed peer with %s %q", kind, cmp.Or(*id, *address))
		}
		return err
	}
}

func transferLeader(c *remoteCall) func() error {
	id := c.Flags.String("id", "", "The `ID` of the server to lead, by default any.")
	return func() error {
		_, err := c.api.Operator().RaftLeaderTransfer(*id, nil)
		if err == nil {
			c.Out.Linef("Success")
		}
		return err
	}
}

func getAutopilot(c *remoteCall) func() error {
	return func() error {
		config, err := c.api.Operator().AutopilotGetConfiguration(c.query())
		if err != nil {
			return err
		}
		c.Out.Linef("CleanupDeadServers = %v\nLastContactThreshold = %v\nMaxTrailingLogs = %v\nMinQuorum = %v\nServerStabilizationTime = %v",
			config.CleanupDeadServers, config.LastContactThreshold, config.MaxTrailingLogs, config.MinQuorum, config.ServerStabilizationTime)
		c.Out.Linef("DisableUpgradeMigration = %v", config.DisableUpgradeMigration)
		return nil
	}
}

func autopilotFlags(f *flag.FlagSet, c *consul.AutopilotConfiguration) {
	duration := func(field **consul.ReadableDuration, name, usage string) {
		*field = consul.NewReadableDuration((*field).Duration())
		f.DurationVar((*time.Duration)(*field), name, (*field).Duration(), usage)
	}
	f.BoolVar(&c.CleanupDeadServers, "cleanup-dead-servers", c.CleanupDeadServers, "Remove servers that have failed.")
	duration(&c.LastContactThreshold, "last-contact-threshold", "The longest `time` that a healthy server goes without hearing from the leader.")
	f.Uint64Var(&c.MaxTrailingLogs, "max-trailing-logs", c.MaxTrailingLogs, "The `number` of entries that a healthy server may be behind.")
	f.UintVar(&c.MinQuorum, "min-quorum", c.MinQuorum, "The `number` of voters that autopilot never goes below.")
	duration(&c.ServerStabilizationTime, "server-stabilization-time", "The `time` that a server has to be healthy for before it gets a vote.")
	f.BoolVar(&c.DisableUpgradeMigration, "disable-upgrade-migration", c.DisableUpgradeMigration, "Give votes without regard to versions.")
}

func setAutopilot(c *remoteCall) func() error {
	autopilotFlags(c.Flags.FlagSet, new(consul.AutopilotConfiguration))
	c.Flags.Refuse("redundancy-zone-tag", "zones are not read from node_meta")
	c.Flags.Refuse("upgrade-version-tag", "versions are not read from node_meta")
	return func() error {
		config, err := c.api.Operator().AutopilotGetConfiguration(nil)
		if err != nil {
			return err
		}
		c.Flags.Reapply(func(present *flag.FlagSet) { autopilotFlags(present, config) })
		switch updated, err := c.api.Operator().AutopilotCASConfiguration(config, nil); {
		case err != nil:
			return err
		case !updated:
			return errors.New("the settings were changed meanwhile; try again")
		}
		c.Out.Linef("Configuration updated!")
		return nil
	}
}

func autopilotState(c *remoteCall) func() error {
	format := prettyOrJSON(c.Call)
	return func() error {
		state, err := c.api.Operator().AutopilotState(c.query())
		if err != nil {
			return err
		}
		return format(state, func() {
			c.Out.Fields(func(r *output.Record) {
				r.Add("Healthy", state.Healthy)
				r.Add("Failure Tolerance", state.FailureTolerance)
				r.Add("Leader", state.Leader)
			})
			c.Out.Heading("Servers")
			output.Table(c.Out, output.Keys(state.Servers), func(r *output.Record, id string) {
				s := state.Servers[id]
				r.Add("ID", id)
				r.Add("Name", s.Name)
				r.Add("Address", s.Address)
				r.Add("Status", string(s.Status))
				r.Add("Node Status", s.NodeStatus)
				r.Add("Healthy", s.Healthy)
				r.Add("Last Contact", s.LastContact.String())
				r.Add("Last Index", s.LastIndex)
			})
		})
	}
}

func keyring(c *remoteCall) func() error {
	var actions []func() error
	change := func(name, usage string, call func(*consul.Operator, string, *consul.WriteOptions) error, done string) {
		c.Flags.Func(name, usage, func(key string) error {
			actions = append(actions, func() error {
				err := call(c.api.Operator(), key, nil)
				if err == nil {
					c.Out.Linef("%s", done)
				}
				return err
			})
			return nil
		})
	}
	change("install", "Have every server accept this `key`.", (*consul.Operator).KeyringInstall, "Installed the key")
	change("use", "Have every server send with this installed `key`.", (*consul.Operator).KeyringUse, "Put the key to use")
	change("remove", "Have every server forget this `key`.", (*consul.Operator).KeyringRemove, "Removed the key")
	list, primary := c.Flags.Bool("list", false, "List the keys."), c.Flags.Bool("list-primary", false, "List the keys that are sent with.")
	local := c.Flags.Bool("local-only", false, "List them once, as this datacenter's.")
	c.Flags.Int("relay-factor", 0, "") // the servers are few, and answer directly
	return func() error {
		if *list || *primary {
			actions = append(actions, func() error { return listGossipKeys(c, *primary, *local) })
		}
		if len(actions) != 1 {
			return errors.New("give one of -list, -list-primary, -install, -use and -remove")
		}
		return actions[0]()
	}
}

func listGossipKeys(c *remoteCall, primary, local bool) error {
	pools, err := c.api.Operator().KeyringList(&consul.QueryOptions{LocalOnly: local})
	for _, pool := range pools {
		title, keys := fmt.Sprintf("%s (LAN)", pool.Datacenter), pool.Keys
		if pool.WAN {
			title = "WAN"
		}
		if primary {
			keys = pool.PrimaryKeys
		}
		c.Out.Heading("%s:", title)
		for _, key := range output.Keys(keys) {
			c.Out.Linef("  %s [%d/%d]", key, keys[key], pool.NumNodes)
		}
	}
	return err
}
