package consulapi

import (
	"net/http"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *API) statusRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/status/leader", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.leader)},
		{Get: "/v1/status/peers", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.peers)},
		{Get: "/v1/catalog/datacenters", At: route.AnyServer, Allow: route.Public, Do: route.Do(datacenters)},
		{Get: "/v1/coordinate/datacenters", At: route.Local, Allow: route.Public, Do: noCoordinates},
		{Get: "/v1/coordinate/nodes", At: route.Local, Allow: route.Public, Do: noCoordinates},
		{Get: "/v1/coordinate/node/{node}", At: route.Local, Allow: route.Public, Do: noCoordinates},
		{Put: "/v1/coordinate/update", At: route.Local, Allow: route.Public, Do: noCoordinates},
	}
}

// leader names one only once it serves requests.
func (a *API) leader(*route.Request) (string, error) { return a.Cluster.Seat().Address, nil }

func (a *API) peers(*route.Request) (voters []string, _ error) {
	voters = []string{}
	for _, peer := range a.Cluster.Configuration() {
		if peer.Voter {
			voters = append(voters, peer.Address)
		}
	}
	return voters, nil
}

// datacenters has this one first, which is all that is known of distances.
func datacenters(r *route.Request) ([]string, error) {
	var others []string
	for _, region := range r.Regions() {
		if region != r.Region() {
			others = append(others, model.DatacenterOf(region))
		}
	}
	slices.Sort(others)
	return append([]string{datacenter(r)}, others...), nil
}

// noCoordinates answers as Consul does with disable_coordinates, since clients do not gossip.
func noCoordinates(*route.Request) (any, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		route.Refuse(w, http.StatusUnauthorized, "Coordinate support disabled")
	}), nil
}
