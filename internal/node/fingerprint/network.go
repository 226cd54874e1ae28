package fingerprint

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/model"
)

// assumedSpeed is in Mbit/s. Nothing is scheduled by it.
const assumedSpeed = 1000

// findNetwork describes the configured interface, or else that of the default route, or else loopback.
func findNetwork(configured, routed string) (model.NodeNetwork, error) {
	if configured != "" {
		return describe(configured)
	}
	if routed != "" {
		if network, err := describe(routed); err == nil {
			return network, nil
		}
	}
	return model.NodeNetwork{Mode: "host", Device: loopback, Speed: assumedSpeed, Addresses: []model.NodeAddress{
		{Family: "ipv4", Alias: model.DefaultHostNetwork, Address: "127.0.0.1"},
	}}, nil
}

// withHostNetworks lists the main network, and each interface that has addresses in
// the named ones. Addresses that are named "default" take the place of the main ones.
func withHostNetworks(main model.NodeNetwork, named map[string]model.HostNetwork) ([]model.NodeNetwork, error) {
	networks := []model.NodeNetwork{main}
	if len(named) == 0 {
		return networks, nil
	}
	devices, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	for _, device := range devices {
		network, _ := describe(device.Name) // one with no address is in no network
		var addresses []model.NodeAddress
		for _, name := range slices.Sorted(maps.Keys(named)) {
			for _, address := range network.Addresses {
				if includes(named[name], device.Name, address.Address) {
					address.Alias, address.ReservedPorts = name, named[name].ReservedPorts
					if addresses = append(addresses, address); name == model.DefaultHostNetwork {
						networks[0].Addresses = nil
					}
				}
			}
		}
		network.Addresses = addresses
		networks = append(networks, network)
	}
	return slices.DeleteFunc(networks, func(n model.NodeNetwork) bool { return len(n.Addresses) == 0 }), nil
}

func includes(network model.HostNetwork, device, address string) bool {
	prefix, _ := netip.ParsePrefix(network.CIDR) // an invalid one contains nothing
	return (network.Interface == "" || network.Interface == device) && (network.CIDR == "" || prefix.Contains(netip.MustParseAddr(address)))
}

func describe(name string) (model.NodeNetwork, error) {
	network := model.NodeNetwork{Mode: "host", Device: name, Speed: assumedSpeed}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return network, fmt.Errorf("this machine has no network interface %q", name)
	}
	addresses, err := device.Addrs()
	if err != nil {
		return network, fmt.Errorf("network interface %q: %w", name, err)
	}
	var v4, v6 []model.NodeAddress
	for _, address := range addresses {
		switch prefix, ok := address.(*net.IPNet); {
		case !ok || prefix.IP.IsLinkLocalUnicast():
		case prefix.IP.To4() != nil:
			v4 = append(v4, model.NodeAddress{Family: "ipv4", Alias: model.DefaultHostNetwork, Address: prefix.IP.String()})
		default:
			v6 = append(v6, model.NodeAddress{Family: "ipv6", Alias: model.DefaultHostNetwork, Address: prefix.IP.String()})
		}
	}
	if network.Addresses = slices.Concat(v4, v6); len(network.Addresses) == 0 {
		return network, fmt.Errorf("network interface %q has no usable address", name)
	}
	return network, nil
}
