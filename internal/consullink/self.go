package consullink

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"
)

// A Description is what a Consul agent says of itself. Its field names are a stored format.
type Description struct {
	Attributes map[string]string // of the node, under Nomad's names
	DNS        []string          // where it answers, each a host and a port
}

// Describe asks the agent, which takes agent:read.
func (l *Link) Describe(ctx context.Context) (d Description, _ error) {
	var self struct {
		Config struct {
			Datacenter, NodeName, Revision, Version, Partition string
			Server                                             bool
		}
		DebugConfig struct {
			ConnectEnabled    bool
			DNSPort, GRPCPort int
			DNSAddrs          []string
		}
	}
	if err := l.call(ctx, func(options *consul.QueryOptions) error {
		_, err := l.api.Raw().Query("/v1/agent/self", &self, options)
		return err
	}); err != nil {
		return d, err
	}
	is, has := self.Config, self.DebugConfig
	d.Attributes = map[string]string{
		"consul.version": is.Version, "consul.datacenter": is.Datacenter, "unique.consul.name": is.NodeName, "consul.sku": "oss",
		"consul.server": strconv.FormatBool(is.Server), "consul.connect": strconv.FormatBool(has.ConnectEnabled),
		"consul.grpc": strconv.Itoa(has.GRPCPort), "consul.dns.port": strconv.Itoa(has.DNSPort), "consul.ft.namespaces": "false",
	}
	if strings.Contains(is.Version, "+ent") {
		d.Attributes["consul.sku"] = "ent"
	}
	for name, value := range map[string]string{"consul.revision": is.Revision, "consul.partition": is.Partition} {
		if value != "" {
			d.Attributes[name] = value
		}
	}
	for _, listener := range has.DNSAddrs {
		if bound, err := netip.ParseAddrPort(strings.TrimPrefix(listener, "udp://")); err == nil {
			d.DNS = append(d.DNS, l.reach(bound))
		}
	}
	return d, nil
}

// reach finds a listener that is bound to all of the agent's addresses where its API is.
func (l *Link) reach(bound netip.AddrPort) string {
	host := bound.Addr().String()
	if bound.Addr().IsUnspecified() {
		if host = (&url.URL{Host: l.config.Address}).Hostname(); strings.HasPrefix(host, "/") {
			host = "127.0.0.1"
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))
}
