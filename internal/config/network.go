package config

import (
	"net/netip"
	"strings"
)

// Network configures the networks that a node gives to allocations.
type Network struct {
	// The bridge's interface.
	BridgeNetworkName string `setting:"bridge_network_name"`
	// The addresses of allocations on the bridge.
	BridgeNetworkSubnet string `setting:"bridge_network_subnet"`
	// Their IPv6 addresses, if they are to have any.
	BridgeNetworkSubnetIPv6 string `setting:"bridge_network_subnet_ipv6"`
	// Lets an allocation reach its own mapped ports.
	BridgeNetworkHairpinMode bool `setting:"bridge_network_hairpin_mode,zero"`
	// Maps ports on every address, if the node has no `host_network`.
	BindWildcard bool `setting:"bind_wildcard_default_host_network,zero" json:"BindWildcardDefaultHostNetwork"`
	// The folders of CNI plugins, with colons between them.
	CNIPath string `setting:"cni_path"`
	// The folder of CNI networks.
	CNIConfigDir string `setting:"cni_config_dir"`
	// Makes the agent the name server of tasks that ask for no other. muster's own.
	TaskDNS bool `setting:"task_dns,zero"`
}

func defaultNetwork() Network {
	return Network{
		BridgeNetworkName: "nomad", BridgeNetworkSubnet: "172.26.64.0/20", BindWildcard: true,
		CNIPath: "/opt/cni/bin:/usr/lib/cni:/usr/libexec/cni", CNIConfigDir: "/opt/cni/config", TaskDNS: true,
	}
}

// Subnets are those of the bridge. The second is invalid if it has no IPv6.
func (n Network) Subnets() (v4, v6 netip.Prefix) {
	v4, _ = netip.ParsePrefix(n.BridgeNetworkSubnet)
	v6, _ = netip.ParsePrefix(n.BridgeNetworkSubnetIPv6)
	return v4.Masked(), v6.Masked()
}

func (l *loader) checkNetwork() {
	const longestName = 15 // of an interface
	n := l.agent.Client.Network
	if name := n.BridgeNetworkName; len(name) > longestName || strings.ContainsAny(name, "/:*+ \t\n") {
		l.refuse("client.bridge_network_name", "is %q, which is not an interface's name of at most %d characters", name, longestName)
	}
	v4, v6 := n.Subnets()
	if !v4.Addr().Is4() || v4.Bits() < 8 || v4.Bits() > 30 {
		l.refuse("client.bridge_network_subnet", `is %q, which is not an IPv4 subnet from /8 to /30, like "172.26.64.0/20"`, n.BridgeNetworkSubnet)
	} else if longest := 96 + v4.Bits(); n.BridgeNetworkSubnetIPv6 != "" && (!v6.Addr().Is6() || v6.Bits() > longest) {
		l.refuse("client.bridge_network_subnet_ipv6", `is %q, which is not an IPv6 subnet of /%d or larger, like "fd00:a110:c8::/80"`, n.BridgeNetworkSubnetIPv6, longest)
	}
}
