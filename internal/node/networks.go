package node

import (
	"net/netip"
	"path/filepath"

	"github.com/muster/muster/internal/node/network"
)

// openNetworks reads what earlier agents have made, once the drivers are known.
func (n *Node) openNetworks(config Config) (err error) {
	if config.ServeDNS != nil {
		config.Network.ServeDNS = func(ip netip.Addr) (uint16, error) { return config.ServeDNS(ip, n.Token(), n.catalog.nameServers()) }
	}
	n.ephemeral = config.Ephemeral
	n.networks, err = network.Open(config.Network, network.Host{
		Dir: filepath.Join(config.StateDir, "networks"), Boot: n.host.Boot, Drivers: n.host.Drivers, Holds: n.Holds, Logger: n.logger,
	})
	return err
}

// closeNetworks is for when nothing else of the node is at work.
func (n *Node) closeNetworks() {
	if n.host.Gate == nil { // it never started, so it does not know what runs
		return
	}
	tasksGoOn := false
	for _, a := range n.allocs {
		tasksGoOn = tasksGoOn || a.EndedAt() == 0
	}
	n.networks.Close(tasksGoOn && !n.ephemeral)
}
