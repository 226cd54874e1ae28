package nomadapi

import (
	"github.com/muster/muster/internal/route"
)

func (a *API) operatorRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/status/leader", At: route.AnyServer, Allow: route.Public, Do: route.Do(func(*route.Request) (string, error) { return a.Cluster.Leader(), nil })},
		{Get: "/v1/status/peers", At: route.AnyServer, Allow: route.Public, Do: route.Do(func(*route.Request) ([]string, error) { return a.Cluster.Peers(), nil })},
		{Get: "/v1/regions", At: route.AnyServer, Allow: route.Public, Do: route.Do(func(r *route.Request) ([]string, error) { return r.Regions(), nil })},
	}
}
