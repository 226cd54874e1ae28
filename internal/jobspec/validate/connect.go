package validate

import (
	"cmp"
	"maps"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A binding is an address at which a sidecar listens for its tasks.
type binding struct {
	address string
	port    int
}

func (c *checker) connect(in serviceScope, s *api.Service) {
	connect := s.Connect
	c.must(in.task == nil, connect, "connect is only valid in a group's service")
	c.must(s.Provider != "nomad", connect, `Service with provider "nomad" cannot include Connect blocks`)
	kinds := 0
	for _, used := range []bool{connect.Native, connect.SidecarService != nil, connect.Gateway != nil} {
		if used {
			kinds++
		}
	}
	c.must(kinds == 1, connect, "Consul Connect must be exclusively native, make use of a sidecar, or represent a Gateway")
	c.must(!connect.Native || s.TaskName != "" || len(in.group.Tasks) == 1, connect, "Consul Connect Native service %q requires setting the task", s.Name)
	if connect.SidecarService != nil {
		c.sidecar(in, s)
	}
}

func (c *checker) sidecar(in serviceScope, s *api.Service) {
	mode, sidecar := in.group.Network().Mode, s.Connect.SidecarService
	c.must(len(in.group.Networks) == 1 && (mode == model.BridgeMode || strings.HasPrefix(mode, model.CNIPrefix)), s.Connect,
		"a sidecar must have exactly one network for Consul Connect, in bridge or CNI mode")
	c.must(sidecar.Port == "" || in.ports[sidecar.Port], &sidecar.Port, "port label %q does not exist%s", sidecar.Port, c.suggest(sidecar.Port, maps.Keys(in.ports)))
	c.must(in.sidecars.add(model.SidecarPort(s)), sidecar, "another sidecar has the port %q; give one of them a port of its own", model.SidecarPort(s))
	proxy := sidecar.Proxy
	if proxy == nil {
		return
	}
	c.must(0 <= proxy.LocalServicePort && proxy.LocalServicePort <= maxPort, &proxy.LocalServicePort, "local_service_port must be from 1 to %d", maxPort)
	for _, u := range proxy.Upstreams {
		c.must(u.DestinationName != "", u, "an upstream requires a destination_name")
		c.must(u.LocalBindSocketPath != "" || 0 < u.LocalBindPort && u.LocalBindPort <= maxPort, u, "upstream %q requires a local_bind_port from 1 to %d", u.DestinationName, maxPort)
		c.must(in.bindings.add(binding{cmp.Or(u.LocalBindAddress, "127.0.0.1"), u.LocalBindPort}), u, "another upstream of the group has the local_bind_port %d", u.LocalBindPort)
	}
}
