package consulapi

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// Only servers gossip, so only they have coordinates.
func (a *API) coordinateRoutes() []route.Route {
	routes := []route.Route{
		{Get: "/v1/coordinate/datacenters", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.datacenterCoordinates)},
		{Get: "/v1/coordinate/nodes", At: route.AnyServer, Allow: filtered, Do: route.Do(a.nodeCoordinates)},
		{Get: "/v1/coordinate/node/{node}", At: route.AnyServer, Allow: filtered, Do: route.Do(a.nodeCoordinates)},
	}
	if a.Config.Consul.DisableCoordinates {
		return refusing(routes, errCoordinatesOff)
	}
	return routes
}

var errCoordinatesOff = refusalWith(http.StatusUnauthorized, model.ErrForbidden, "Coordinate support disabled")

func (a *API) coordinatesIn(region string) []consul.CoordinateEntry {
	entries := []consul.CoordinateEntry{}
	for _, server := range a.Cluster.Gossip.InRegion(region) {
		if at := a.Cluster.Gossip.Coordinate(server.Name); at != nil && server.Alive() {
			entries = append(entries, consul.CoordinateEntry{Node: server.ShortName(), Coord: at})
		}
	}
	return entries
}

func (a *API) datacenterCoordinates(r *route.Request) ([]consul.CoordinateDatacenterMap, error) {
	return viewEach(r.Regions(), func(region string) consul.CoordinateDatacenterMap {
		return consul.CoordinateDatacenterMap{Datacenter: model.DatacenterOf(region), AreaID: "wan", Coordinates: a.coordinatesIn(region)}
	}), nil
}

func (a *API) nodeCoordinates(r *route.Request) ([]consul.CoordinateEntry, error) {
	entries := readable(r, a.coordinatesIn(r.Region()), func(e consul.CoordinateEntry) bool { return mayReadNode(r, e.Node) })
	r.SetIndex(r.State().Index)
	if name := r.PathValue("node"); name != "" {
		if entries = slices.DeleteFunc(entries, func(e consul.CoordinateEntry) bool { return !strings.EqualFold(e.Node, name) }); len(entries) == 0 {
			return nil, model.NotFoundf("node %q has no coordinate: only servers have one", name)
		}
	}
	return entries, nil
}

// otherDatacenters lists them by the round trip to their nearest server, and by name where that is not known.
func (a *API) otherDatacenters(r *route.Request) (others []string) {
	self, distances := a.Cluster.Gossip.Coordinate(a.Cluster.Gossip.Self().Name), map[string]time.Duration{}
	for _, region := range r.Regions() {
		if region == r.Region() {
			continue
		}
		dc := model.DatacenterOf(region)
		others, distances[dc] = append(others, dc), math.MaxInt64
		for _, server := range a.coordinatesIn(region) {
			distances[dc] = min(distances[dc], self.DistanceTo(server.Coord))
		}
	}
	slices.SortFunc(others, func(a, b string) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b)) })
	return others
}
