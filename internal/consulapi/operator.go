package consulapi

import (
	"cmp"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *API) operatorRoutes() []route.Route {
	reader, writer := needs(consulacl.Read, consulacl.Operator), a.governing(needs(consulacl.Write, consulacl.Operator))
	keyReader, keyWriter := a.governing(needs(consulacl.Read, consulacl.Keyring)), a.governing(needs(consulacl.Write, consulacl.Keyring))
	return []route.Route{
		{Get: "/v1/operator/raft/configuration", Allow: reader, Do: route.Do(a.raftConfiguration)},
		{Delete: "/v1/operator/raft/peer", Allow: writer, Do: route.Do(a.removePeer)},
		{Put: "/v1/operator/raft/transfer-leader", Allow: writer, Do: route.Do(a.transferLeader)},
		{Get: "/v1/operator/autopilot/configuration", Allow: reader, Do: route.Read(readAutopilotConfig)},
		{Put: "/v1/operator/autopilot/configuration", Allow: writer, Do: route.With(setAutopilotConfig)},
		{Get: "/v1/operator/autopilot/health", Allow: reader, Do: route.Do(a.autopilotHealth)},
		{Get: "/v1/operator/autopilot/state", Allow: reader, Do: route.Do(a.autopilotState)},
		{Get: "/v1/operator/usage", Allow: reader, Do: route.Read(readUsage)},
		{Get: "/v1/operator/keyring", At: route.AnyServer, Allow: keyReader, Do: route.Do(a.listKeys)},
		{Put: "/v1/operator/keyring", At: route.AnyServer, Allow: keyWriter, Do: route.With(a.changeKeys)},
		{Delete: "/v1/operator/keyring", At: route.AnyServer, Allow: keyWriter, Do: route.With(a.changeKeys)},
	}
}

func (a *API) raftConfiguration(r *route.Request) (reply consul.RaftConfiguration, _ error) {
	ids, lastIndexes := a.peerIDs(), map[string]uint64{}
	if health, err := a.Cluster.Health(r.Context()); err == nil { // only the leader knows them
		for _, s := range health.Servers {
			lastIndexes[string(s.Server.ID)] = s.Stats.LastIndex
		}
	}
	for _, peer := range a.Cluster.Configuration() {
		reply.Servers = append(reply.Servers, &consul.RaftServer{
			ID: ids.shown(peer.ID), Node: cmp.Or(shortName(r, peer.Name), "(unknown)"), Address: peer.Address,
			Leader: peer.Leader, Voter: peer.Voter, ProtocolVersion: "3", LastIndex: lastIndexes[peer.ID],
		})
	}
	return reply, nil
}

// shortName takes the region off a server's name in gossip.
func shortName(r *route.Request, name string) string { return strings.TrimSuffix(name, "."+r.Region()) }

func (a *API) removePeer(r *route.Request) (route.Empty, error) {
	id, address := r.Query.Get("id"), r.Query.Get("address")
	switch {
	case id == "" && address == "":
		return route.Empty{}, model.Invalidf("Must specify either ?id with the server's ID or ?address with IP:port of peer to remove")
	case id != "" && address != "":
		return route.Empty{}, model.Invalidf("Must specify only one of ?id or ?address")
	}
	peer, err := a.Cluster.FindPeer(a.peerIDs().inRaft(id), address)
	if err == nil {
		err = a.Cluster.RemovePeer(peer)
	}
	return route.Empty{}, err
}

func (a *API) transferLeader(r *route.Request) (reply consul.TransferLeaderResponse, err error) {
	switch id := a.peerIDs().inRaft(r.Query.Get("id")); id {
	case "":
		err = a.Cluster.TransferToAny(r.Context())
	case a.Cluster.ID():
	default:
		peer, unknown := a.Cluster.FindPeer(id, "")
		if err = unknown; err == nil {
			err = a.Cluster.TransferLeadership(r.Context(), peer)
		}
	}
	return consul.TransferLeaderResponse{Success: true}, err
}

// listKeys gives the one pool of all servers twice, as the WAN's and as this datacenter's.
func (a *API) listKeys(r *route.Request) ([]consul.KeyringResponse, error) {
	keys, err := a.Cluster.Gossip.ListKeys()
	if err != nil {
		return nil, err
	}
	lan := consul.KeyringResponse{Datacenter: datacenter(r), Keys: keys.Keys, PrimaryKeys: keys.PrimaryKeys, NumNodes: keys.NumNodes}
	if r.Flag("local-only") {
		return []consul.KeyringResponse{lan}, nil
	}
	wan := lan
	wan.WAN = true
	return []consul.KeyringResponse{wan, lan}, nil
}

// changeKeys is the one route where POST and PUT differ.
func (a *API) changeKeys(r *route.Request, body *struct{ Key string }) (route.Empty, error) {
	change := map[string]func(*gossip.Pool, model.Secret) (*gossip.Keys, error){
		"POST": (*gossip.Pool).InstallKey, "PUT": (*gossip.Pool).UseKey, "DELETE": (*gossip.Pool).RemoveKey,
	}[r.Method]
	_, err := change(a.Cluster.Gossip, model.Secret(body.Key))
	return route.Empty{}, err
}
