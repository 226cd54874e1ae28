package consulapi

import (
	"strconv"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/route"
)

func (a *API) snapshotRoutes() []route.Route {
	// It holds every token, so to read it is to have them.
	management := needs(consulacl.Write, consulacl.ACL)
	return []route.Route{
		{Get: "/v1/snapshot", Allow: management, Do: route.Do(a.saveSnapshot)},
		{Put: "/v1/snapshot", Allow: management, Do: route.Do(a.restoreSnapshot)},
	}
}

func (a *API) saveSnapshot(r *route.Request) (route.Stream, error) {
	archive, err := a.Cluster.ArchiveDiscovery()
	if err != nil {
		return route.Stream{}, err
	}
	r.SetHeader("X-Consul-Knownleader", strconv.FormatBool(a.Cluster.Leader() != ""))
	r.SetHeader("X-Consul-Lastcontact", strconv.FormatInt(a.Cluster.LastContact().Milliseconds(), 10))
	return r.Download(archive), nil
}

func (a *API) restoreSnapshot(r *route.Request) (route.Empty, error) {
	return r.Restore(a.Cluster.RestoreDiscovery)
}
