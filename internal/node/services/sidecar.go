package services

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A Sidecar is what a service's proxy has to do. Its addresses are in the allocation's network.
type Sidecar struct {
	Service   string
	Port      uint16         // takes connections from the mesh
	Local     netip.AddrPort // gets them
	Upstreams []Upstream
}

// An Upstream is a service that the tasks reach through a port of their sidecar.
type Upstream struct {
	Service    string
	Datacenter string // empty for their own
	Listen     netip.AddrPort
}

// Sidecar resolves a service block that asks for one.
func (o Owner) Sidecar(block *api.Service) (sidecar Sidecar, err error) {
	public, ok := o.port(model.SidecarPort(block))
	if !ok {
		return sidecar, fmt.Errorf("the group has no port %.100q", model.SidecarPort(block))
	}
	sidecar = Sidecar{Service: o.Env.Text(block.Name), Port: uint16(public.Inside())}
	proxy := cmp.Or(block.Connect.SidecarService.Proxy, new(api.ConsulProxy))
	port := proxy.LocalServicePort
	if bound, ok := o.port(o.Env.Text(block.PortLabel)); ok && port == 0 {
		port = bound.Inside()
	} else if port == 0 {
		port, _ = strconv.Atoi(o.Env.Text(block.PortLabel)) // a service that only calls others needs none
	}
	if sidecar.Local, err = o.localAddress(proxy.LocalServiceAddress, port); err != nil {
		return sidecar, err
	}
	for _, upstream := range proxy.Upstreams {
		listen, err := o.localAddress(upstream.LocalBindAddress, upstream.LocalBindPort)
		if err != nil {
			return sidecar, err
		}
		sidecar.Upstreams = append(sidecar.Upstreams, Upstream{o.Env.Text(upstream.DestinationName), o.Env.Text(upstream.Datacenter), listen})
	}
	return sidecar, nil
}

func (o Owner) localAddress(text string, port int) (netip.AddrPort, error) {
	if text = o.Env.Text(text); text == "" || text == "localhost" {
		text = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%.100q is not an IP address", text)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// describeSidecar gives what the catalog shows of the proxy of a registration.
func (o Owner) describeSidecar(block *api.Service, r *model.Registration) (*model.Sidecar, error) {
	sidecar, err := o.Sidecar(block)
	if err != nil {
		return nil, err
	}
	definition := consul.AgentServiceConnectProxyConfig{
		DestinationServiceName: r.Name, DestinationServiceID: r.ID(o.Alloc),
		LocalServiceAddress: sidecar.Local.Addr().String(), LocalServicePort: int(sidecar.Local.Port()),
		Config: map[string]any{"bind_address": "0.0.0.0", "bind_port": sidecar.Port},
	}
	for _, upstream := range sidecar.Upstreams {
		definition.Upstreams = append(definition.Upstreams, consul.Upstream{
			DestinationType: consul.UpstreamDestTypeService, DestinationName: upstream.Service, Datacenter: upstream.Datacenter,
			LocalBindAddress: upstream.Listen.Addr().String(), LocalBindPort: int(upstream.Listen.Port()),
		})
	}
	text, err := json.Marshal(definition)
	if err != nil {
		return nil, err
	}
	asked := block.Connect.SidecarService
	described := &model.Sidecar{Tags: o.list(asked.Tags), Meta: o.pairs(asked.Meta), Definition: string(text)}
	described.Address, described.Port, err = o.locate(block.AddressMode, o.Env.Text(block.Address), model.SidecarPort(block))
	return described, err
}
