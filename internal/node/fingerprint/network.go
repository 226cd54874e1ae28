package fingerprint

import (
	"fmt"
	"net"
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
