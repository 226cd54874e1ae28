package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// serveDNS opens the configured addresses. The server is there even without any, for those that come later.
func (a *Agent) serveDNS(api *consulapi.API) error {
	settings := &a.config.Discovery
	server := dns.New(dns.Config{
		DNS: settings.DNS, Domain: settings.Domain, AltDomain: settings.AltDomain, Recursors: settings.Recursors,
		Datacenter: model.DatacenterOf(a.config.Region), Logger: a.logger,
	}, a.dnsSource(api))
	a.discovery.dns, a.undo = server, append(a.undo, server.Close)
	for _, ip := range settings.BindDNS {
		port, err := server.Listen(net.JoinHostPort(ip, strconv.Itoa(int(settings.Ports.DNS))))
		if errors.Is(err, syscall.EADDRINUSE) && settings.AnyPort {
			a.logger.Info("the port of DNS is taken, so a free one is used", "port", int(settings.Ports.DNS))
			port, err = server.Listen(net.JoinHostPort(ip, "0"))
		}
		if err != nil {
			return fmt.Errorf("cannot serve DNS: %w", err)
		}
		settings.Ports.DNS = config.Port(port)
	}
	return nil
}

// dnsSource is a server's own state where that will do, and otherwise the servers.
func (a *Agent) dnsSource(api *consulapi.API) dns.Source {
	settings := &a.config.Discovery
	token := a.discovery.tokens.DNS
	leader := &dns.Remote{Client: api.Client, Token: token}
	if !settings.DNS.AllowStale {
		return leader.Hosts
	}
	cache := dns.NewCache((&dns.Remote{Client: api.Client, Token: token, Stale: true}).Fetch, settings.DNS.MaxStale)
	a.undo = append(a.undo, func() error { cache.Close(); return nil })
	a.discovery.tokens.OnChange(cache.Refresh)
	if a.server == nil {
		return cache.Hosts
	}
	return func(ctx context.Context, lookup dns.Lookup) (_ []dns.Host, err error) {
		state, grant := a.server.Store.Snapshot(), api.Tokens.Open
		switch {
		case lookup.Datacenter != "" || lookup.Kind == dns.Query:
			return cache.Hosts(ctx, lookup)
		case store.Cluster.Get(state) == nil || a.server.LastContact() > settings.DNS.MaxStale:
			return leader.Hosts(ctx, lookup)
		case settings.ACL.Enabled:
			if grant, err = api.Tokens.Resolve(state, token()); err != nil {
				return nil, err
			}
		}
		return api.Directory.Hosts(state, grant, lookup), nil
	}
}

// reconfigureDNS gives the name servers the settings that were last read.
func (a *Agent) reconfigureDNS() {
	settings := &a.loaded.Load().Discovery
	for _, server := range []*dns.Server{a.discovery.dns, a.discovery.taskDNS.Load()} {
		if server != nil {
			server.Reconfigure(settings.DNS, settings.Recursors)
		}
	}
}
