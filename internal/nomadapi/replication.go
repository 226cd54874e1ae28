package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func (a *API) replicationRoutes() []route.Route {
	return slices.Concat(
		[]route.Route{{Get: "/v1/operator/replication", Allow: management, Do: route.Do(a.replicationStatus)}},
		sharingRoutes(replicate.Pools), sharingRoutes(replicate.Namespaces),
	)
}

type replicationReply struct {
	AuthoritativeRegion string
	Tables              map[string]replicate.Status
}

func (a *API) replicationStatus(*route.Request) (replicationReply, error) {
	return replicationReply{a.Replicator.Authority, a.Replicator.Statuses()}, nil
}

// sharingRoutes are what other regions call to share a table.
func sharingRoutes[V any, R replicate.Row[V]](kind *replicate.Kind[string, V, R]) []route.Route {
	return []route.Route{
		{Get: kind.Path(), At: route.AuthoritativeRegion, Allow: management, Do: route.Read(func(_ *route.Request, s *store.Snapshot) (replicate.Copy, error) {
			return kind.Copy(s)
		})},
		{Put: kind.Path(), At: route.AuthoritativeRegion, Allow: management, Do: route.With(func(r *route.Request, rows *[]V) (struct{}, error) {
			_, err := r.Write(kind.Adopt(*rows))
			return struct{}{}, err
		})},
		{Get: kind.UsesPath(), Allow: management, Do: route.Read(func(r *route.Request, s *store.Snapshot) (replicate.Uses, error) {
			return replicate.UsesOf(kind, s, r.Query["name"]), nil
		})},
	}
}

// A deletion is a command that can say, before any region is asked, whether it makes sense.
type deletion interface {
	store.Command
	Check(table.Reader) error
}

// deleteShared deletes rows that no region uses.
func deleteShared[V any, R replicate.Row[V]](a *API, r *route.Request, kind *replicate.Kind[string, V, R], keys []string, command deletion) error {
	if err := command.Check(r.State()); err != nil {
		return err
	}
	if err := replicate.CheckUnused(r.Context(), a.Replicator, kind, keys, model.Secret(r.Header.Get("X-Nomad-Token"))); err != nil {
		return err
	}
	_, err := r.Write(command)
	return err
}
