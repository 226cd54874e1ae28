package consulapi

import (
	"net"
	"runtime"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/serf/coordinate"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/version"
)

func (a *API) agentRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/self", At: route.Local, Allow: a.onAgent(consulacl.Read), Do: route.Do(a.self)},
		{Get: "/v1/agent/version", At: route.Local, Allow: route.Public, Do: route.Do(buildOf)},
		{Put: "/v1/agent/reload", At: route.Local, Allow: a.governing(a.onAgent(consulacl.Write)), Do: route.Do(a.reload)},
	}
}

type selfReply struct {
	Config struct {
		Datacenter, PrimaryDatacenter, NodeName, NodeID, Revision, Version string
		Server                                                             bool
	}
	DebugConfig debugConfig
	Coord       *coordinate.Coordinate
	Member      *consul.AgentMember
	Stats       map[string]map[string]string
	Meta        map[string]string
}

// debugConfig has those of Consul's fields that programs are known to read. It holds no secret.
type debugConfig struct {
	NodeName, NodeID, Datacenter, PrimaryDatacenter, DataDir, LogLevel, Version string
	DevMode, ServerMode, ConnectEnabled, ACLsEnabled, DisableCoordinates        bool
	EnableDebug                                                                 bool
	BootstrapExpect                                                             int

	BindAddr, AdvertiseAddrLAN, RPCAdvertiseAddr, SerfAdvertiseAddrLAN, SerfAdvertiseAddrWAN string
	HTTPPort, HTTPSPort, DNSPort, GRPCPort, GRPCTLSPort                                      config.Port
	HTTPAddrs, HTTPSAddrs, DNSAddrs, RetryJoinLAN                                            []string
}

func (a *API) self(r *route.Request) (reply selfReply, _ error) {
	c := &reply.Config
	c.Datacenter, c.PrimaryDatacenter, c.Server = datacenter(r), a.Config.Discovery.PrimaryDatacenter, a.Cluster != nil
	c.NodeName, c.NodeID, c.Version = a.Self.Name, a.Self.NodeID, version.Consul
	reply.DebugConfig, reply.Stats = a.debugConfig(), a.stats(r)
	if a.Local != nil {
		reply.Meta = a.Self.MetaWith(a.Local.Node().Meta).Map()
	}
	if a.Cluster != nil {
		self := a.Cluster.Gossip.Self()
		reply.Member, reply.Coord = a.serverView(self, false), a.Cluster.Gossip.Coordinate(self.Name)
	} else {
		reply.Member = a.clientView(&model.Member{Introduction: a.Self, Status: model.MemberAlive})
	}
	return reply, nil
}

func (a *API) debugConfig() debugConfig {
	cfg, d := a.Config, &a.Config.Discovery
	at := func(ip string, port int) string { return "tcp://" + net.JoinHostPort(ip, strconv.Itoa(port)) }
	all := func(ips []string, port config.Port) (addresses []string) {
		for _, ip := range ips {
			if !strings.HasPrefix(ip, "unix://") {
				ip = at(ip, int(port))
			}
			addresses = append(addresses, ip)
		}
		return addresses
	}
	view := debugConfig{
		NodeName: a.Self.Name, NodeID: a.Self.NodeID, Datacenter: model.DatacenterOf(cfg.Region), PrimaryDatacenter: d.PrimaryDatacenter,
		DataDir: cfg.DataDir, LogLevel: cfg.LogLevel.String(), Version: version.Consul, BootstrapExpect: cfg.Server.BootstrapExpect,
		DevMode: cfg.DevMode, ServerMode: a.Cluster != nil, ConnectEnabled: d.Connect.Enabled, ACLsEnabled: a.Control.HasACLs(),
		DisableCoordinates: cfg.Consul.DisableCoordinates, EnableDebug: cfg.EnableDebug,
		BindAddr: cfg.BindAddr, AdvertiseAddrLAN: a.Self.Address, SerfAdvertiseAddrLAN: at(a.Self.Address, int(a.Self.Port)),
		HTTPPort: d.Ports.HTTP, HTTPSPort: d.Ports.HTTPS, DNSPort: d.Ports.DNS, GRPCPort: config.Closed, GRPCTLSPort: config.Closed,
		HTTPAddrs: all(d.BindHTTP, d.Ports.HTTP), HTTPSAddrs: all(d.BindHTTPS, d.Ports.HTTPS), DNSAddrs: all(d.BindDNS, d.Ports.DNS),
		RetryJoinLAN: cfg.Server.RetryJoin,
	}
	if a.Cluster != nil {
		view.RPCAdvertiseAddr, view.SerfAdvertiseAddrWAN = "tcp://"+cfg.Advertise.RPC, view.SerfAdvertiseAddrLAN
		if cfg.Consul.WANPort > 0 {
			view.SerfAdvertiseAddrWAN = at(a.Self.Address, int(cfg.Consul.WANPort))
		}
	}
	return view
}

func (a *API) stats(r *route.Request) map[string]map[string]string {
	own := map[string]string{"server": strconv.FormatBool(a.Cluster != nil), "acl": "disabled"}
	if a.Control.HasACLs() {
		own["acl"] = "enabled"
	}
	stats := map[string]map[string]string{
		"consul": own,
		"build":  {"version": version.Consul, "muster": version.Muster()},
		"runtime": {
			"os": runtime.GOOS, "arch": runtime.GOARCH, "version": runtime.Version(), "cpu_count": strconv.Itoa(runtime.NumCPU()),
			"max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)), "goroutines": strconv.Itoa(runtime.NumGoroutine()),
		},
	}
	if a.Local != nil {
		stats["agent"] = map[string]string{"services": strconv.Itoa(len(a.Local.Services())), "checks": strconv.Itoa(len(a.Local.Checks()))}
	}
	if a.Member != nil {
		own["known_servers"] = strconv.Itoa(len(a.Member.Link().Servers()))
	}
	if a.Cluster != nil {
		seat := a.Cluster.Seat()
		own["leader"], own["leader_addr"], own["known_datacenters"] = strconv.FormatBool(seat.Local), seat.Address, strconv.Itoa(len(r.Regions()))
		stats["raft"], stats["serf_lan"] = a.Cluster.Stats(), a.Cluster.Gossip.Stats()
	}
	return stats
}

type buildReply struct {
	HumanVersion, Muster string
}

func buildOf(*route.Request) (buildReply, error) {
	return buildReply{version.Consul, version.Muster()}, nil
}

func (a *API) reload(*route.Request) (route.Empty, error) {
	if err := a.Control.Reload(); err != nil {
		return route.Empty{}, model.Conflictf("Failed to reload the configuration: %w", err)
	}
	return route.Empty{}, nil
}
