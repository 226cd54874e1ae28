package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// writeHostNetworks takes blocks that are labelled with their names. A later one replaces its namesake.
func writeHostNetworks(field *map[string]model.HostNetwork, e document.Entry) error {
	unnamed := func(network document.Entry) bool { return network.Shape != document.Block || network.Name == "" }
	if len(e.Values) > 0 || slices.ContainsFunc(e.Entries, unnamed) {
		return errors.New(`must be a block with a name, as in host_network "public" { … }`)
	}
	for _, named := range e.Entries {
		network := model.HostNetwork{Name: named.Name}
		fields := map[string]*string{"cidr": &network.CIDR, "interface": &network.Interface, "reserved_ports": &network.ReservedPorts}
		for _, pair := range named.Entries {
			value := fields[strings.ToLower(pair.Name)]
			if value == nil || pair.Shape != document.Single {
				return fmt.Errorf("%q takes a single value for each of cidr, interface and reserved_ports, and %q is not that", named.Name, pair.Name)
			}
			*value = pair.Values[0]
		}
		if *field == nil {
			*field = map[string]model.HostNetwork{}
		}
		(*field)[named.Name] = network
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
