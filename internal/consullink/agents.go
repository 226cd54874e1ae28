package consullink

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/config"
)

// The tags of a server's ports. Nomad's are rpc and serf, which would lead its agents here if both have one service name.
const (
	RPCTag    = "muster-rpc"
	GossipTag = "muster-serf"
)

const regionKey = "muster-region"

// Advertisement lists an agent's own ports, once they are bound.
func Advertisement(agent *config.Agent) (offer Offer) {
	c := &agent.ConsulAgent
	// probed is where Consul checks a port.
	probed := func(bound string, port int, advertised string) string {
		if c.ChecksUseAdvertise {
			return advertised
		} else if net.ParseIP(bound).IsUnspecified() {
			bound = "127.0.0.1"
		}
		return net.JoinHostPort(bound, strconv.Itoa(port))
	}
	web := func(role string, check consul.AgentServiceCheck) consul.AgentServiceCheck {
		address := probed(agent.Addresses.HTTP, agent.Ports.HTTP, agent.Advertise.HTTP)
		switch path := "/v1/agent/health?type=" + role; {
		case !agent.TLS.HTTP:
			check.HTTP = "http://" + address + path
		case agent.TLS.VerifyHTTPSClient: // Consul has no certificate to show
			check.TCP = address
		default:
			check.HTTP, check.TLSSkipVerify = "https://"+address+path, true
		}
		return check
	}
	add := func(name, tag, advertised string, check consul.AgentServiceCheck) {
		host, digits, _ := net.SplitHostPort(advertised) // the configuration has checked it
		port, _ := strconv.Atoi(digits)
		id := IDPrefix + "agent-" + name + "-" + tag + "-" + advertised
		definition, _ := json.Marshal(check) // plain fields cannot fail
		check.CheckID, check.Interval, check.Timeout = fmt.Sprintf("%s-%.4x", id, sha256.Sum256(definition)), "10s", "5s"
		offer.Services = append(offer.Services, consul.AgentServiceRegistration{
			ID: id, Name: name, Tags: slices.Concat([]string{tag}, c.Tags), Address: host, Port: port,
			Meta: map[string]string{regionKey: agent.Region}, Checks: consul.AgentServiceChecks{&check},
		})
	}
	if agent.Server.Enabled {
		check := func(name, tcp string) consul.AgentServiceCheck {
			return consul.AgentServiceCheck{
				Name: name, TCP: tcp, FailuresBeforeCritical: c.ServerFailuresBeforeCritical, FailuresBeforeWarning: c.ServerFailuresBeforeWarning,
			}
		}
		add(c.ServerServiceName, "http", agent.Advertise.HTTP, web("server", check(c.ServerHTTPCheckName, "")))
		add(c.ServerServiceName, RPCTag, agent.Advertise.RPC, check(c.ServerRPCCheckName, probed(agent.Addresses.RPC, agent.Ports.RPC, agent.Advertise.RPC)))
		add(c.ServerServiceName, GossipTag, agent.Advertise.Serf, check(c.ServerSerfCheckName, probed(agent.Addresses.Serf, agent.Ports.Serf, agent.Advertise.Serf)))
	}
	if agent.Client.Enabled {
		add(c.ClientServiceName, "http", agent.Advertise.HTTP, web("client", consul.AgentServiceCheck{
			Name: c.ClientHTTPCheckName, FailuresBeforeCritical: c.ClientFailuresBeforeCritical, FailuresBeforeWarning: c.ClientFailuresBeforeWarning,
		}))
	}
	return offer
}

// Servers returns the addresses that a region's servers have advertised under a tag, whatever their health.
func (l *Link) Servers(ctx context.Context, service, tag, region string) (addresses []string, _ error) {
	err := l.call(ctx, func(options *consul.QueryOptions) error {
		options.AllowStale = true
		instances, _, err := l.api.Catalog().Service(service, tag, options)
		for _, instance := range instances {
			if instance.ServiceMeta[regionKey] == region {
				addresses = append(addresses, net.JoinHostPort(cmp.Or(instance.ServiceAddress, instance.Address), strconv.Itoa(instance.ServicePort)))
			}
		}
		return err
	})
	return addresses, err
}
