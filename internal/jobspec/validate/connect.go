package validate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

const needsEnvoy = "%s needs Envoy, and muster's mesh has a TCP proxy of its own; remove it"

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
	c.must(connect.Gateway == nil, connect, needsEnvoy, "a connect gateway")
	for i := range s.Checks {
		c.must(!s.Checks[i].Expose, &s.Checks[i].Expose, needsEnvoy, "a check's expose")
	}
	if task := connect.SidecarTask; task != nil {
		c.must(task.Driver == "" && len(task.Config) == 0, task, needsEnvoy, "a sidecar_task's driver or config")
	}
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
	c.must(proxy.TransparentProxy == nil, proxy, needsEnvoy, "transparent_proxy")
	c.must(proxy.Expose == nil && proxy.ExposeConfig == nil, proxy, needsEnvoy, "expose") //nolint:staticcheck // to refuse it
	c.must(0 <= proxy.LocalServicePort && proxy.LocalServicePort <= maxPort, &proxy.LocalServicePort, "local_service_port must be from 1 to %d", maxPort)
	c.proxyConfig(proxy, proxy.Config)
	for _, u := range proxy.Upstreams {
		c.must(u.DestinationName != "", u, "an upstream requires a destination_name")
		c.must(u.LocalBindSocketPath == "", u, needsEnvoy, "local_bind_socket_path")
		c.must(u.LocalBindSocketPath != "" || 0 < u.LocalBindPort && u.LocalBindPort <= maxPort, u, "upstream %q requires a local_bind_port from 1 to %d", u.DestinationName, maxPort)
		c.must(in.bindings.add(binding{cmp.Or(u.LocalBindAddress, "127.0.0.1"), u.LocalBindPort}), u, "another upstream of the group has the local_bind_port %d", u.LocalBindPort)
		c.must(u.MeshGateway == nil || u.MeshGateway.Mode == "" || u.MeshGateway.Mode == "none", u, needsEnvoy, "an upstream's mesh_gateway")
		c.must(u.DestinationPeer == "" && cmp.Or(u.DestinationPartition, "default") == "default" && cmp.Or(u.DestinationNamespace, "default") == "default", u,
			"muster has no peers, partitions or Consul namespaces, so remove destination_peer, destination_partition and destination_namespace")
		c.must(cmp.Or(u.DestinationType, "service") == "service", u, "muster's mesh has no destination_type but service")
		c.proxyConfig(u, u.Config)
	}
}

func (c *checker) proxyConfig(at any, config map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		c.must(!strings.HasPrefix(key, "envoy_"), at, needsEnvoy, "the config key "+key)
	}
}
