package node

import (
	"net/netip"
	"path/filepath"

	"github.com/muster/muster/internal/node/network"
)

// openNetworks reads what earlier agents have made, once the drivers are known.
func (n *Node) openNetworks() (err error) {
	settings := n.config.Network
	if n.config.ServeDNS != nil {
		settings.ServeDNS = func(ip netip.Addr) (uint16, error) { return n.config.ServeDNS(ip, n.Token(), n.catalog.nameServers()) }
	}
	n.networks, err = network.Open(settings, network.Host{
		Dir: filepath.Join(n.config.StateDir, "networks"), Boot: n.host.Boot, Drivers: n.host.Drivers, Holds: n.Holds, Logger: n.logger,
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
	n.networks.Close(tasksGoOn && !n.config.Ephemeral)
}
