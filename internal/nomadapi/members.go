package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *API) memberRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/members", At: route.AnyServer, Allow: scope(acl.NodeScope, acl.Read), Do: route.Do(a.members)},
		{Put: "/v1/agent/join", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.gossiping(route.Do(a.join))},
		{Put: "/v1/agent/force-leave", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.gossiping(route.Do(a.forceLeave))},
		{Get: "/v1/agent/servers", At: route.Local, Allow: scope(acl.AgentScope, acl.Read), Do: route.Do(a.servers)},
		{Put: "/v1/agent/servers", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: route.Do(a.setServers)},
		{Get: "/v1/agent/keyring/list", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.gossiping(route.Do(a.listKeys))},
		{Put: "/v1/agent/keyring/install", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.changeKeys((*gossip.Pool).InstallKey)},
		{Put: "/v1/agent/keyring/use", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.changeKeys((*gossip.Pool).UseKey)},
		{Put: "/v1/agent/keyring/remove", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.changeKeys((*gossip.Pool).RemoveKey)},
	}
}

func (a *API) gossiping(handle route.Handler) route.Handler {
	return func(r *route.Request) (any, error) {
		if a.Cluster == nil {
			return nil, model.Invalidf("this agent is not a server, and only servers gossip")
		}
		return handle(r)
	}
}

func memberView(m gossip.Member) *api.AgentMember {
	return &api.AgentMember{
		Name: m.Name, Addr: m.Addr.String(), Port: m.Port, Tags: m.Tags, Status: m.Status.String(),
		ProtocolMin: m.ProtocolMin, ProtocolMax: m.ProtocolMax, ProtocolCur: m.ProtocolCur,
		DelegateMin: m.DelegateMin, DelegateMax: m.DelegateMax, DelegateCur: m.DelegateCur,
	}
}

// member is this agent.
func (a *API) member() api.AgentMember {
	if a.Cluster != nil {
		return *memberView(a.Cluster.Gossip.Self())
	}
	return api.AgentMember{Name: a.Config.Name, Status: "none", Tags: map[string]string{"region": a.Config.Region, "dc": a.Config.Datacenter}}
}

func (a *API) members(*route.Request) (api.ServerMembers, error) {
	reply := api.ServerMembers{ServerName: a.Config.Name, ServerRegion: a.Config.Region, ServerDC: a.Config.Datacenter}
	for _, member := range a.Cluster.Gossip.Members() {
		reply.Members = append(reply.Members, memberView(member))
	}
	return reply, nil
}

type joinReply struct {
	Joined int    `json:"num_joined"`
	Error  string `json:"error"`
}

func (a *API) join(r *route.Request) (reply joinReply, err error) {
	if len(r.Query["address"]) == 0 {
		return reply, model.Invalidf("missing address to join")
	}
	if reply.Joined, err = a.Cluster.Gossip.Join(r.Query["address"]); err != nil {
		reply.Error = err.Error()
	}
	return reply, nil
}

func (a *API) forceLeave(r *route.Request) (route.Empty, error) {
	name := r.Query.Get("node")
	if name == "" {
		return route.Empty{}, model.Invalidf("missing node to force leave")
	}
	return route.Empty{}, a.Cluster.Gossip.ForceLeave(name, r.Flag("prune"))
}

func (a *API) servers(*route.Request) ([]string, error) {
	if a.Node == nil {
		return a.Cluster.Peers(), nil
	}
	return a.Node.Link().Servers(), nil
}

func (a *API) setServers(r *route.Request) (route.Empty, error) {
	var servers []string
	for _, text := range r.Query["address"] {
		server, err := config.ServerAddress(text)
		if err != nil {
			return route.Empty{}, model.Invalidf("%q %w", text, err)
		}
		servers = append(servers, server)
	}
	switch {
	case a.Node == nil:
		return route.Empty{}, model.Invalidf("this agent is not a client")
	case len(servers) == 0:
		return route.Empty{}, model.Invalidf("missing server address")
	}
	a.Node.Link().SetServers(servers)
	return route.Empty{}, nil
}

func (a *API) listKeys(*route.Request) (api.KeyringResponse, error) {
	return keyringView(a.Cluster.Gossip.ListKeys())
}

func (a *API) changeKeys(change func(*gossip.Pool, model.Secret) (*gossip.Keys, error)) route.Handler {
	return a.gossiping(route.With(func(_ *route.Request, body *api.KeyringRequest) (api.KeyringResponse, error) {
		return keyringView(change(a.Cluster.Gossip, model.Secret(body.Key)))
	}))
}

func keyringView(keys *gossip.Keys, err error) (api.KeyringResponse, error) {
	if err != nil {
		return api.KeyringResponse{}, err
	}
	return api.KeyringResponse{Messages: keys.Messages, Keys: keys.Keys, NumNodes: keys.NumNodes}, nil
}
