package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// writeHostNetworks takes blocks that are labelled with their names. A later one replaces its namesake.
func writeHostNetworks(field *map[string]model.HostNetwork, e entry) error {
	unnamed := func(network entry) bool { return network.shape != block || network.name == "" }
	if len(e.values) > 0 || slices.ContainsFunc(e.entries, unnamed) {
		return errors.New(`must be a block with a name, as in host_network "public" { … }`)
	}
	for _, named := range e.entries {
		network := model.HostNetwork{Name: named.name}
		fields := map[string]*string{"cidr": &network.CIDR, "interface": &network.Interface, "reserved_ports": &network.ReservedPorts}
		for _, pair := range named.entries {
			value := fields[strings.ToLower(pair.name)]
			if value == nil || pair.shape != single {
				return fmt.Errorf("%q takes a single value for each of cidr, interface and reserved_ports, and %q is not that", named.name, pair.name)
			}
			*value = pair.values[0]
		}
		if *field == nil {
			*field = map[string]model.HostNetwork{}
		}
		(*field)[named.name] = network
	}
	return nil
}

func (l *loader) resolveHostNetworks() {
	const path = "client.host_network"
	networks := l.agent.Client.HostNetworks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		network := networks[name]
		network.Interface = l.expand(path, network.Interface)
		if _, err := netip.ParsePrefix(network.CIDR); err != nil && network.CIDR != "" {
			l.refuse(path, `%q has the cidr %q, which is not one like "10.0.0.0/8"`, name, network.CIDR)
		}
		if _, err := model.ParsePortRanges(network.ReservedPorts); err != nil {
			l.refuse(path, "%q has wrong reserved_ports: %v", name, err)
		}
		networks[name] = network
	}
}
