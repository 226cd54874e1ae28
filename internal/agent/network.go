package agent

import (
	"net"
	"net/netip"
	"path/filepath"
	"sync"

	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/network"
)

func (a *Agent) networkConfig() network.Config {
	client := &a.config.Client
	settings := client.Network
	config := network.Config{
		Bridge: settings.BridgeNetworkName, Hairpin: settings.BridgeNetworkHairpinMode,
		Wildcard: settings.BindWildcard && len(client.HostNetworks) == 0,
		CNIPath:  filepath.SplitList(settings.CNIPath), CNIConfigDir: settings.CNIConfigDir,
	}
	config.Subnet, config.Subnet6 = settings.Subnets()
	return config
}

// taskDNS returns what starts the tasks' name server, or nil. That is apart from the agent's own: it
// asks as the node, which may discover services as any task may, and it passes on all other names.
func (a *Agent) taskDNS() func(netip.Addr, model.Secret, func() []string) (uint16, error) {
	if !a.config.Client.TaskDNS {
		return nil
	}
	settings := a.config.Discovery
	var mu sync.Mutex
	stop := func() error { return nil }
	a.undo = append(a.undo, func() error { mu.Lock(); defer mu.Unlock(); return stop() })
	return func(ip netip.Addr, token model.Secret, consul func() []string) (uint16, error) {
		servers := &dns.Remote{Client: a.client(consulapi.FaceName), Token: func() model.Secret { return token }, Stale: settings.DNS.AllowStale}
		source, closeSource := dns.Source(servers.Hosts), func() {}
		if servers.Stale {
			cache := dns.NewCache(servers.Fetch, settings.DNS.MaxStale)
			source, closeSource = cache.Hosts, cache.Close
		}
		server := dns.New(dns.Config{
			DNS: settings.DNS, Domain: settings.Domain, AltDomain: settings.AltDomain, Recursors: settings.Recursors,
			OtherRecursors: hostRecursors, Consul: consul, Datacenter: model.DatacenterOf(a.config.Region), Logger: a.logger,
		}, source)
		a.discovery.taskDNS.Store(server)
		latest := &a.loaded.Load().Discovery
		server.Reconfigure(latest.DNS, latest.Recursors)
		mu.Lock()
		defer mu.Unlock()
		stop = func() error { defer closeSource(); return server.Close() }
		port, err := server.Listen(netip.AddrPortFrom(ip, 0).String())
		return uint16(port), err
	}
}

func hostRecursors() (addresses []string) {
	for _, ip := range network.HostServers() {
		addresses = append(addresses, net.JoinHostPort(ip, "53"))
	}
	return addresses
}
