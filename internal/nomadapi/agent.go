package nomadapi

import (
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/version"
)

func (a *API) agentRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/self", At: route.Local, Allow: scope(acl.AgentScope, acl.Read), Do: route.Do(a.self)},
		{Get: "/v1/agent/health", At: route.Local, Allow: route.Public, Do: route.Do(a.health)},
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
	// Nomad has lists, and its CLI takes a lone block for an older form.
	Vault   *struct{} `json:",omitzero"`
	Consul  *struct{} `json:",omitzero"`
	Vaults  [1]config.Vault
	Consuls [1]config.ConsulAgent
	Version struct{ Version, Muster string }
}

func (a *API) self(r *route.Request) (selfReply, error) {
	reply := selfReply{Config: configView{Agent: a.Config, TLSConfig: a.TLS()}, Member: a.member(), Stats: map[string]map[string]string{
		"runtime": {
			"kernel.name": runtime.GOOS, "arch": runtime.GOARCH, "version": runtime.Version(), "cpu_count": strconv.Itoa(runtime.NumCPU()),
			"max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)), "goroutines": strconv.Itoa(runtime.NumGoroutine()),
		},
	}}
	reply.Config.Vaults[0], reply.Config.Consuls[0] = a.Config.Vault, a.Config.ConsulAgent
	reply.Config.Version.Version, reply.Config.Version.Muster = version.Nomad, version.Muster()
	if a.Cluster != nil {
		raft := a.Cluster.Stats()
		reply.Stats["raft"], reply.Stats["serf"] = raft, a.Cluster.Gossip.Stats()
		reply.Stats["nomad"] = map[string]string{"server": "true", "leader": strconv.FormatBool(raft["state"] == "Leader"), "leader_addr": a.Cluster.Leader()}
		reply.Stats["nomad"]["known_regions"] = strconv.Itoa(len(r.Regions()))
	}
	if a.Node != nil {
		reply.Stats["client"] = map[string]string{
			"node_id": a.Node.ID().String(), "num_allocations": strconv.Itoa(a.Node.NumAllocs()),
			"known_servers": strings.Join(a.Node.Link().Servers(), ","), "last_heartbeat": time.Since(a.Node.Link().LastHeard()).String(),
		}
	}
	return reply, nil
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
