package consulapi

import (
	"errors"
	"strings"
	"time"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/prepared"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// failoverPoll ends the wait of a query that has failed over, since a change in another datacenter wakes nothing here.
const failoverPoll = time.Second

// dnsRoutes feed the DNS of the agents that do not hold this datacenter's state.
func (a *API) dnsRoutes() []route.Route {
	return []route.Route{{Get: dns.Path, Allow: filtered, Do: route.Do(a.findHosts)}}
}

func (a *API) findHosts(r *route.Request) ([]dns.Host, error) {
	if store.Cluster.Get(r.State()) == nil {
		return nil, model.Unavailablef("this server has no state yet")
	}
	lookup := dns.LookupIn(r.Query)
	if lookup.Kind == dns.Query {
		return a.queryHosts(r, lookup.Name)
	}
	return route.Block(r, func(r *route.Request, s *store.Snapshot) ([]dns.Host, error) {
		return a.Directory.Hosts(s, grant(r), lookup), nil
	})
}

func (a *API) queryHosts(r *route.Request, name string) ([]dns.Host, error) {
	if x, err := a.begin(r, r.State(), name); err == nil && x.failsOver() {
		r.Query.Set("wait", failoverPoll.String())
	}
	x, err := route.Block(r, func(r *route.Request, s *store.Snapshot) (*execution, error) { return a.begin(r, s, name) })
	if errors.Is(err, prepared.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	a.failOver(r, x)
	near := x.near(r)
	return viewEach(x.instances, func(i catalog.Instance) dns.Host {
		host := dns.ServiceHost(i.Node, i.Service)
		host.Chosen = &dns.Choice{Datacenter: x.datacenter, Service: model.Fold(x.Service.Service), TTL: x.DNS.TTL, Near: strings.EqualFold(i.Node.Name, near)}
		if host.Weight = uint16(i.Service.Weights.Passing); prepared.Status(&x.Service, i) == model.Warning {
			host.Weight = uint16(i.Service.Weights.Warning)
		}
		return host
	}), nil
}
