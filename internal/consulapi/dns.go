package consulapi

import (
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// dnsRoutes feed the DNS of the agents that do not hold this datacenter's state.
func (a *API) dnsRoutes() []route.Route {
	return []route.Route{{Get: dns.Path, Allow: filtered, Do: route.Read(func(r *route.Request, s *store.Snapshot) ([]dns.Host, error) {
		if store.Cluster.Get(s.Unwatched()) == nil {
			return nil, model.Unavailablef("this server has no state yet")
		}
		return a.Directory.Hosts(s, grant(r), dns.LookupIn(r.Query)), nil
	})}}
}
