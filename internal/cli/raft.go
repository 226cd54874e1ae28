package cli

import (
	"cmp"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func raftCommands() []command.Command {
	return []command.Command{
		{Name: "operator raft", Summary: "Show and change which servers hold the log"},
		{Name: "operator raft list-peers", Define: remote(raftListPeers), Summary: "List the servers that hold the log"},
		{
			Name: "operator raft remove-peer", Define: remote(raftRemovePeer),
			Summary: "Remove a server from the Raft configuration",
			Help:    `One that is still alive is added again. For one that "server members" lists, use "server force-leave".`,
		},
		{Name: "operator raft transfer-leadership", Define: remote(raftTransfer), Summary: "Make another voter the leader"},
	}
}

func raftListPeers(c *remoteCall) func() error {
	var query api.QueryOptions
	c.Flags.BoolVar(&query.AllowStale, "stale", false, "Let any server answer, even with no leader.")
	return func() error {
		configuration, err := c.api.Operator().RaftGetConfiguration(&query)
		if err != nil {
			return err
		}
		output.Table(c.Out, configuration.Servers, func(r *output.Record, server *api.RaftServer) {
			state := "follower"
			if server.Leader {
				state = "leader"
			}
			r.Add("Node", server.Node)
			r.Add("ID", server.ID)
			r.Add("Address", server.Address)
			r.Add("State", state)
			r.Add("Voter", server.Voter)
			r.Add("RaftProtocol", server.RaftProtocol)
		})
		return nil
	}
}

type peerCall func(operator *api.Operator, peer string, options *api.WriteOptions) error

// onPeer defines a command that takes a server by its ID or by its address.
func onPeer(c *remoteCall, byID, byAddress peerCall, done string) func() error {
	id := c.Flags.String("peer-id", "", "The server's `ID`.")
	address := c.Flags.String("peer-address", "", "The server's RPC `address`, as IP:port.")
	return func() error {
		if (*id == "") == (*address == "") {
			return errors.New("give either -peer-id or -peer-address")
		}
		call, kind, peer := byID, "id", cmp.Or(*id, *address)
		if *id == "" {
			call, kind = byAddress, "address"
		}
		if err := call(c.api.Operator(), peer, nil); err != nil {
			return err
		}
		c.Out.Linef("%s peer with %s %q", done, kind, peer)
		return nil
	}
}

func raftRemovePeer(c *remoteCall) func() error {
	return onPeer(c, (*api.Operator).RaftRemovePeerByID, (*api.Operator).RaftRemovePeerByAddress, "Removed")
}

func raftTransfer(c *remoteCall) func() error {
	return onPeer(c, (*api.Operator).RaftTransferLeadershipByID, (*api.Operator).RaftTransferLeadershipByAddress, "Transferred leadership to")
}
