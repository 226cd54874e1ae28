package consulapi

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) memberRoutes() []route.Route {
	writer := a.governing(a.onAgent(consulacl.Write))
	return []route.Route{
		{Get: "/v1/agent/members", At: route.AnyServer, Allow: filtered, Do: route.Do(a.members)},
		{Put: "/v1/agent/join/{address}", At: route.Local, Allow: writer, Do: route.Do(a.join)},
		{Put: "/v1/agent/leave", At: route.Local, Allow: writer, Do: route.Do(a.leave)},
		{Put: "/v1/agent/force-leave/{node}", Allow: a.governing(needs(consulacl.Write, consulacl.Operator)), Do: route.Do(a.forceLeave)},
		{Put: member.LeavePath, Allow: route.Public, Do: route.With(recordLeave)}, // the client's secret is its authority
	}
}

func (a *API) members(r *route.Request) ([]*consul.AgentMember, error) {
	var members []*consul.AgentMember
	wan := r.Flag("wan")
	servers := map[string]bool{}
	for _, server := range a.Cluster.Gossip.Members() {
		if wan || server.Region == r.Region() {
			members, servers[server.ShortName()] = append(members, a.serverView(server, wan)), true
		}
	}
	if state := r.State(); !wan {
		for m := range store.Members.All(state) {
			if !m.Server {
				members = append(members, a.clientView(m))
			}
		}
		for node := range store.Nodes.All(state) {
			if !servers[node.Name] {
				members = append(members, a.clientView(node.AsMember()))
			}
		}
	}
	slices.SortStableFunc(members, func(a, b *consul.AgentMember) int { return cmp.Compare(a.Name, b.Name) })
	return filter(r, readable(r, members, func(m *consul.AgentMember) bool { return mayReadNode(r, m.Name) }))
}

func (a *API) clientView(m *model.Member) *consul.AgentMember {
	return &consul.AgentMember{Name: m.Name, Addr: m.Address, Port: m.Port, Status: int(m.Status), Tags: map[string]string{
		"role": consul.MemberTagValueRoleClient, "dc": model.DatacenterOf(a.Config.Region), "id": m.NodeID, "segment": "",
		"build": cmp.Or(m.Version, a.Self.Version), "vsn": "2",
	}}
}

func (a *API) serverView(m gossip.Member, wan bool) *consul.AgentMember {
	rpc, _ := netip.ParseAddrPort(m.RPC)
	view := &consul.AgentMember{
		Name: serverName(m, wan), Addr: m.Addr.String(), Port: m.Port, Status: int(m.Status),
		ProtocolMin: m.ProtocolMin, ProtocolMax: m.ProtocolMax, ProtocolCur: m.ProtocolCur,
		DelegateMin: m.DelegateMin, DelegateMax: m.DelegateMax, DelegateCur: m.DelegateCur,
		Tags: map[string]string{
			"role": consul.MemberTagValueRoleServer, "dc": model.DatacenterOf(m.Region), "id": cmp.Or(m.NodeID, m.ID), "segment": "",
			"build": m.Consul, "vsn": "2", "raft_vsn": "3", "port": strconv.Itoa(int(rpc.Port())),
		},
	}
	if m.Expect == 1 {
		view.Tags[consul.MemberTagKeyBootstrap] = consul.MemberTagValueBootstrap
	} else if m.Expect > 1 {
		view.Tags[consul.MemberTagKeyBootstrapExpect] = strconv.Itoa(m.Expect)
	}
	if m.Region == a.Config.Region { // a datacenter's servers agree on it
		mode := consul.ACLModeDisabled
		if a.Control.HasACLs() {
			mode = consul.ACLModeEnabled
		}
		view.Tags[consul.MemberTagKeyACLMode] = string(mode)
	}
	if m.NonVoter {
		view.Tags[consul.MemberTagKeyReadReplica] = consul.MemberTagValueReadReplica
	}
	return view
}

func serverName(m gossip.Member, wan bool) string {
	if wan {
		return m.ShortName() + "." + model.DatacenterOf(m.Region)
	}
	return m.ShortName()
}

func (a *API) join(r *route.Request) (route.Empty, error) {
	wan, port := r.Flag("wan"), a.Config.GossipPort(r.Flag("wan"))
	address, err := config.CompleteAddress(r.PathValue("address"), port)
	switch {
	case err != nil:
		return route.Empty{}, model.Invalidf("%q %w", r.PathValue("address"), err)
	case a.Cluster != nil:
		if _, err = a.Cluster.Gossip.Join([]string{address}); err != nil {
			err = model.Unavailablef("%w", err)
		}
		return route.Empty{}, err
	case wan:
		return route.Empty{}, model.Conflictf("Must be a server to join WAN cluster")
	case a.Member == nil:
		return route.Empty{}, model.Invalidf("this agent is one of the scheduler's nodes, which finds its servers by client.servers")
	}
	return route.Empty{}, a.Member.Join(r.Context(), address)
}

func (a *API) leave(*route.Request) (route.Empty, error) {
	a.Control.Leave()
	return route.Empty{}, nil
}

func recordLeave(r *route.Request, farewell *member.Farewell) (route.Empty, error) {
	leave := &store.LeaveClient{ID: farewell.ID, SecretHash: model.Secret(farewell.Secret).Hash()}
	err := leave.Check(r.State())
	if err == nil {
		_, err = r.Write(leave)
	}
	return route.Empty{}, err
}

// forceLeave does nothing to an agent that is alive, as in Consul, where that one objects.
func (a *API) forceLeave(r *route.Request) (route.Empty, error) {
	name, prune := r.PathValue("node"), r.Flag("prune")
	for _, server := range a.Cluster.Gossip.Members() {
		if name != serverName(server, true) && (name != server.ShortName() || server.Region != r.Region()) {
			continue
		}
		if server.Alive() {
			return route.Empty{}, nil
		}
		return route.Empty{}, a.Cluster.Gossip.ForceLeave(server.Name, prune)
	}
	agents := store.AgentsNamed(r.State(), name)
	if len(agents) == 0 || r.Flag("wan") {
		return route.Empty{}, model.Conflictf("agent: No node found with name '%s'", name)
	}
	for _, agent := range agents {
		if agent.Status != model.MemberAlive && store.Nodes.Get(r.State(), agent.ID) != nil {
			return route.Empty{}, model.Conflictf("%s is one of the scheduler's nodes: purge it there, by its ID %s", name, agent.ID)
		}
	}
	_, err := r.Write(&store.ForceLeave{Name: name, Prune: prune})
	return route.Empty{}, err
}
