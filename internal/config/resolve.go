package config

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// resolve fills in what depends on other settings or on the machine, and checks the whole.
func (l *loader) resolve() {
	a := l.agent
	l.remember()
	l.resolveToken()
	if a.DevMode {
		a.Server.Enabled, a.Client.Enabled, a.RawExec = true, true, true
		a.Server.BootstrapExpect = max(a.Server.BootstrapExpect, 1)
	}
	l.locateConsul()
	if l.faults == 0 { // otherwise what seems missing may be misspelt, or in a file that could not be read
		l.checkRequired()
	}
	a.Name = cmp.Or(a.Name, hostname())
	if strings.Contains(a.Datacenter, "*") {
		l.refuse("datacenter", `cannot contain "*", which is a wildcard in jobs`)
	}
	l.checkHeaders("http_api_response_headers", a.HTTPAPIResponseHeaders)
	l.resolveLogging()
	l.checkTelemetry()
	l.checkAudit()
	l.resolveSnapshot()
	l.resolveKeyrings()
	l.checkVault()
	l.checkIntroduction()
	l.resolveFolders()
	l.resolveTLS()
	l.resolveListeners()
	l.resolveDiscovery()
	l.resolveConsulAgent()
	if a.Server.Enabled {
		l.checkServer()
		l.checkReachable()
	}
	if a.Client.Enabled {
		l.resolveClient()
	}
}

func hostname() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

func (l *loader) checkHeaders(path string, headers map[string]string) {
	for name := range headers {
		if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' }) {
			l.refuse(path, "has %q, which is not the name of a header", name)
		}
	}
}

func (l *loader) checkRequired() {
	a := l.agent
	if !a.Server.Enabled && !a.Client.Enabled {
		l.fail("", "the agent has no role: set server.enabled or client.enabled, or pass -server, -client or -dev")
	}
	if a.DataDir == "" && !a.DevMode {
		l.fail("", "the agent has nowhere to keep its state: set data_dir, or pass -data-dir or -dev")
	}
	if s := a.Server; s.Enabled && s.BootstrapExpect == 0 && len(s.StartJoin)+len(s.RetryJoin) == 0 && !a.TLS.Auto && !a.joins() && !a.ConsulAgent.ServerAutoJoin {
		l.warn("", "server.bootstrap_expect is not set, so a new server waits to be joined to a cluster; set it to 1 for a cluster of one")
	}
	if a.Client.Enabled && !a.Server.Enabled && len(a.Client.Servers) == 0 && !a.joins() && !a.ConsulAgent.ClientAutoJoin {
		l.warn("", "the client knows no server: set client.servers, or pass -servers")
	}
}

func (l *loader) resolveFolders() {
	for _, path := range []string{"data_dir", "server.data_dir", "client.state_dir", "client.alloc_dir"} {
		// A relative one would find other state when started from another folder.
		if dir := l.settings[path].field.String(); dir != "" && !filepath.IsAbs(dir) {
			l.refuse(path, "must be an absolute path, not %q", dir)
		}
	}
	if l.agent.DataDir != "" {
		l.agent.UseDataDir(l.agent.DataDir)
	}
}

func (l *loader) checkServer() {
	s := &l.agent.Server
	l.resolveCluster()
	l.resolveJobLimits()
	l.checkIssuer()
	if s.RaftMultiplier > 10 {
		l.refuse("server.raft_multiplier", "must be from 1 to 10, not %d", s.RaftMultiplier)
	}
	if err := s.DefaultSchedulerConfig.SchedulerAlgorithm.Validate(); err != nil {
		l.refuse("server.default_scheduler_config.scheduler_algorithm", "is wrong: %v", err)
	}
}

func (l *loader) resolveClient() {
	c := &l.agent.Client
	if c.NodePool == model.AllPool {
		l.refuse("client.node_pool", "cannot be %q, which stands for every pool", model.AllPool)
	} else if err := model.ValidatePoolName(c.NodePool); err != nil {
		l.refuse("client.node_pool", "is wrong: %v", err)
	}
	if c.MaxDynamicPort > maxPort {
		l.refuse("client.max_dynamic_port", "must be at most %d, not %d", maxPort, c.MaxDynamicPort)
	} else if c.MinDynamicPort > c.MaxDynamicPort {
		at := cmp.Or(l.settings["client.min_dynamic_port"].at, l.settings["client.max_dynamic_port"].at)
		l.fail(at, "client.min_dynamic_port (%d) is above client.max_dynamic_port (%d)", c.MinDynamicPort, c.MaxDynamicPort)
	}
	if _, err := model.ParsePortRanges(c.Reserved.ReservedPorts); err != nil {
		l.refuse("client.reserved.reserved_ports", "is wrong: %v", err)
	}
	for _, path := range []string{"client.reservable_cores", "client.reserved.cores"} {
		if _, err := model.ParseCoreSet(l.settings[path].field.String()); err != nil {
			l.refuse(path, "is wrong: %v", err)
		}
	}
	for _, path := range []string{"client.gc_disk_usage_threshold", "client.gc_inode_usage_threshold"} {
		if percent := l.settings[path].field.Float(); percent > 100 {
			l.refuse(path, "is a percentage, so it cannot be %v", percent)
		}
	}
	if family := c.PreferredAddressFamily; family != "" && family != "ipv4" && family != "ipv6" {
		l.refuse("client.preferred_address_family", `must be "ipv4" or "ipv6", not %q`, family)
	}
	if c.DrainOnShutdown.Enabled && !l.agent.LeaveOnInterrupt && !l.agent.LeaveOnTerminate {
		l.warn("", "client.drain_on_shutdown has no effect without leave_on_interrupt or leave_on_terminate")
	}
	l.checkDenials()
	l.resolveHostNetworks()
	l.checkNetwork()
	c.NetworkInterface = l.expand("client.network_interface", c.NetworkInterface)
	if c.NetworkInterface == "" && l.agent.DevMode {
		c.NetworkInterface = loopbackInterface()
	}
	c.Servers = l.resolveAddresses("client.servers", c.Servers, defaultRPCPort)
}

func loopbackInterface() string {
	interfaces, _ := net.Interfaces() // the node reports an interface that it cannot find
	if i := slices.IndexFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback != 0 }); i >= 0 {
		return interfaces[i].Name
	}
	return "lo"
}
