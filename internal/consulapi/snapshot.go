package consulapi

import (
	"io"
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
	r.SetIndex(archive.Index)
	r.SetHeader("X-Consul-Knownleader", strconv.FormatBool(a.Cluster.Leader() != ""))
	r.SetHeader("X-Consul-Lastcontact", strconv.FormatInt(a.Cluster.LastContact().Milliseconds(), 10))
	return route.Stream{ContentType: "application/x-gzip", Write: func(body *route.Body) error {
		defer archive.Close()
		_, err := archive.WriteTo(body)
		return err
	}}, nil
}

func (a *API) restoreSnapshot(r *route.Request) (route.Empty, error) {
	index, err := a.Cluster.RestoreDiscovery(r.Context(), r.Upload())
	if err != nil {
		_, _ = io.Copy(io.Discard, r.Upload()) // a client that is still sending would see a broken pipe, not the reason
		return route.Empty{}, err
	}
	r.SetIndex(index)
	return route.Empty{}, nil
}
