package nomadapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/route"
)

func (a *API) raftRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/operator/raft/configuration", Allow: management, Do: route.Do(a.raftConfiguration)},
		{Delete: "/v1/operator/raft/peer", Allow: management, Do: route.Do(a.removePeer)},
		{Put: "/v1/operator/raft/transfer-leadership", Allow: management, Do: route.Do(a.transferLeadership)},
	}
}

func (a *API) raftConfiguration(*route.Request) (reply api.RaftConfiguration, _ error) {
	for _, peer := range a.Cluster.Configuration() {
		reply.Servers = append(reply.Servers, &api.RaftServer{
			ID: peer.ID, Node: cmp.Or(peer.Name, "(unknown)"), Address: peer.Address, Leader: peer.Leader, Voter: peer.Voter, RaftProtocol: "3",
		})
	}
	return reply, nil
}

// findPeer returns the server that the request names.
func (a *API) findPeer(r *route.Request) (cluster.Peer, error) {
	return a.Cluster.FindPeer(r.Query.Get("id"), r.Query.Get("address"))
}

func (a *API) removePeer(r *route.Request) (route.Empty, error) {
	peer, err := a.findPeer(r)
	if err == nil {
		err = a.Cluster.RemovePeer(peer)
	}
	return route.Empty{}, err
}

type transferReply struct {
	From, To struct{ ID, Address string }
	Noop     bool
	Err      *string // never, since a failure has its status
}

func (a *API) transferLeadership(r *route.Request) (reply transferReply, _ error) {
	peer, err := a.findPeer(r)
	if err != nil {
		return reply, err
	}
	reply.From.ID, reply.From.Address = a.Cluster.ID(), a.Config.Advertise.RPC
	reply.To.ID, reply.To.Address = peer.ID, peer.Address
	if reply.Noop = peer.ID == a.Cluster.ID(); reply.Noop {
		return reply, nil
	}
	return reply, a.Cluster.TransferLeadership(r.Context(), peer)
}
