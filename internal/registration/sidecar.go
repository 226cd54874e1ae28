package registration

import (
	"cmp"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
)

// SidecarID is the ID of an instance's sidecar.
func SidecarID(serviceID string) string { return serviceID + "-sidecar-proxy" }

// Sidecar returns the definition of the service's sidecar with its defaults, or nil
// if it has none. It listens on freePort unless it names a port.
func (s *Service) Sidecar(freePort int) *Service {
	if s.Connect.SidecarService == nil {
		return nil
	}
	id, sidecar := cmp.Or(s.ID, s.Name), *s.Connect.SidecarService
	sidecar.Kind, sidecar.ID, sidecar.Name = model.ConnectProxy, SidecarID(id), cmp.Or(sidecar.Name, SidecarID(s.Name))
	sidecar.Address, sidecar.Port = cmp.Or(sidecar.Address, s.Address), cmp.Or(sidecar.Port, freePort)
	sidecar.Token, sidecar.Locality = cmp.Or(sidecar.Token, s.Token), cmp.Or(sidecar.Locality, s.Locality)
	if len(sidecar.Tags) == 0 {
		sidecar.Tags = s.Tags
	}
	if len(sidecar.Meta) == 0 {
		sidecar.Meta = s.Meta
	}

	proxy := *cmp.Or(sidecar.Proxy, new(api.AgentServiceConnectProxyConfig))
	proxy.DestinationServiceName, proxy.DestinationServiceID = cmp.Or(proxy.DestinationServiceName, s.Name), cmp.Or(proxy.DestinationServiceID, id)
	if proxy.LocalServiceAddress == "" && proxy.LocalServicePort == 0 {
		proxy.LocalServiceSocketPath = cmp.Or(proxy.LocalServiceSocketPath, s.SocketPath)
	}
	if proxy.LocalServiceSocketPath == "" {
		proxy.LocalServiceAddress, proxy.LocalServicePort = cmp.Or(proxy.LocalServiceAddress, "127.0.0.1"), cmp.Or(proxy.LocalServicePort, s.Port)
	}
	sidecar.Proxy = &proxy

	if len(sidecar.checks()) == 0 {
		listener := net.JoinHostPort(cmp.Or(sidecar.Address, proxy.LocalServiceAddress, "127.0.0.1"), strconv.Itoa(sidecar.Port))
		sidecar.Checks = []*Check{
			{Name: "Connect Sidecar Listening", TCP: listener, Interval: Duration(10 * time.Second)},
			{Name: "Connect Sidecar Aliasing " + id, AliasService: id},
		}
	}
	return &sidecar
}
