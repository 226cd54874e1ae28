package nomadapi

import (
	"net"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/version"
)

func (a *API) agentRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/self", At: route.Local, Do: route.Do(a.self)},
		{Get: "/v1/agent/health", At: route.Local, Do: route.Do(a.health)},
		{Get: "/v1/agent/servers", At: route.Local, Do: route.Do(a.servers)},
		{Get: "/v1/agent/members", At: route.AnyServer, Do: route.Do(a.members)},
	}
}

type selfReply struct {
	Config configView                   `json:"config"`
	Member api.AgentMember              `json:"member"`
	Stats  map[string]map[string]string `json:"stats"`
}

type configView struct {
	*config.Agent
	TLSConfig *config.TLS
	Version   struct{ Version, Muster string }
}

func (a *API) self(*route.Request) (selfReply, error) {
	reply := selfReply{Config: configView{Agent: a.Config, TLSConfig: a.TLS()}, Member: a.member(), Stats: map[string]map[string]string{
		"runtime": {
			"kernel.name": runtime.GOOS, "arch": runtime.GOARCH, "version": runtime.Version(), "cpu_count": strconv.Itoa(runtime.NumCPU()),
			"max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)), "goroutines": strconv.Itoa(runtime.NumGoroutine()),
		},
	}}
	reply.Config.Version.Version, reply.Config.Version.Muster = version.Nomad, version.Muster
	if a.Cluster != nil {
		raft := a.Cluster.Stats()
		reply.Stats["raft"] = raft
		reply.Stats["nomad"] = map[string]string{"server": "true", "leader": strconv.FormatBool(raft["state"] == "Leader"), "leader_addr": a.Cluster.Leader()}
	}
	if a.Node != nil {
		reply.Stats["client"] = map[string]string{
			"node_id": a.Node.ID().String(), "num_allocations": strconv.Itoa(a.Node.NumAllocs()),
			"known_servers": strings.Join(a.Node.Link().Servers(), ","), "last_heartbeat": time.Since(a.Node.Link().LastHeard()).String(),
		}
	}
	return reply, nil
}

func (a *API) member() api.AgentMember {
	host, port, _ := net.SplitHostPort(a.Config.Advertise.RPC)
	member := api.AgentMember{Name: a.Config.Name, Status: "none", Tags: map[string]string{"region": a.Config.Region, "dc": a.Config.Datacenter}}
	if a.Cluster != nil {
		member.Name, member.Addr, member.Status = a.Config.Name+"."+a.Config.Region, host, "alive"
		member.Tags["role"], member.Tags["id"], member.Tags["build"] = "nomad", a.Cluster.ID(), version.Nomad
		member.Tags["rpc_addr"], member.Tags["port"] = host, port
	}
	return member
}

func (a *API) members(*route.Request) (api.ServerMembers, error) {
	return api.ServerMembers{
		ServerName: a.Config.Name, ServerRegion: a.Config.Region, ServerDC: a.Config.Datacenter,
		Members: []*api.AgentMember{new(a.member())},
	}, nil
}

func (a *API) servers(*route.Request) ([]string, error) {
	if a.Node == nil {
		return a.Cluster.Peers(), nil
	}
	return a.Node.Link().Servers(), nil
}

func (a *API) health(r *route.Request) (api.AgentHealthResponse, error) {
	var reply api.AgentHealthResponse
	healthy := true
	check := func(part string, present bool, working func() bool, trouble string) *api.AgentHealth {
		switch asked := r.Query["type"]; {
		case asked != nil && !strings.Contains(strings.Join(asked, ","), part), asked == nil && !present:
			return nil
		case !present:
			trouble = part + " not enabled"
		case working():
			return &api.AgentHealth{Ok: true, Message: "ok"}
		}
		healthy = false
		return &api.AgentHealth{Message: trouble}
	}
	reply.Server = check("server", a.Cluster != nil, func() bool { return a.Cluster.Leader() != "" }, "no leader")
	reply.Client = check("client", a.Node != nil, func() bool { return !a.Node.Link().LastHeard().IsZero() }, "no known servers")
	if healthy {
		return reply, nil
	}
	text, _ := json.Marshal(reply, model.JSON)
	return reply, model.Unavailablef("%s", text)
}
