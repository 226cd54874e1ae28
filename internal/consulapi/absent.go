package consulapi

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// absentRoutes refuse by name the features of Consul's that muster does not have.
// A plain 404 would read to a client as "no such peer".
func absentRoutes() (routes []route.Route) {
	for reason, paths := range map[string][]string{
		"coordinates cannot be set: the servers measure their own":                        {"/v1/coordinate/update"},
		"cluster peering is not supported: join datacenters with retry_join_wan":          {"/v1/peerings", "/v1/peering/{rest...}"},
		"discovery chains are not supported: config entries are stored, and not compiled": {"/v1/discovery-chain/{rest...}"},
	} {
		refuse := func(*route.Request) (any, error) { return nil, model.Invalidf("%s", reason) }
		for _, path := range paths {
			routes = append(routes, route.Route{Get: path, Put: path, Delete: path, At: route.Local, Allow: route.Public, Do: refuse})
		}
	}
	return routes
}

// refusing returns the routes of a feature that is turned off.
func refusing(routes []route.Route, refusal error) []route.Route {
	for i := range routes {
		routes[i].At, routes[i].Allow = route.Local, func(*route.Request) error { return refusal }
	}
	return routes
}
