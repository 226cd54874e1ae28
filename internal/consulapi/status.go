package consulapi

import "github.com/muster/muster/internal/route"

func (a *API) statusRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/status/leader", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.leader)},
		{Get: "/v1/status/peers", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.peers)},
		{Get: "/v1/catalog/datacenters", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.datacenters)},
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

// datacenters has the nearest first.
func (a *API) datacenters(r *route.Request) ([]string, error) {
	return append([]string{datacenter(r)}, a.otherDatacenters(r)...), nil
}
