package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func (a *API) replicationRoutes() []route.Route {
	mayDeletePools := when(func(r *route.Request, g *acl.Grant) bool {
		return g.AnyPool(acl.PoolDelete) && !slices.ContainsFunc(r.Query["name"], func(name string) bool { return !g.Pool(name, acl.PoolDelete) })
	})
	return slices.Concat(
		[]route.Route{{Get: "/v1/operator/replication", Allow: management, Do: route.Do(a.replicationStatus)}},
		sharingRoutes(replicate.Pools, mayDeletePools), sharingRoutes(replicate.Namespaces, management),
		// Empty tables from a region without ACLs must not pass for the deletion of all rights.
		a.needingACLs([]route.Route{
			copyRoute(replicate.Policies), copyRoute(replicate.Roles), copyRoute(replicate.Tokens),
			copyRoute(replicate.AuthMethods), copyRoute(replicate.BindingRules),
		}),
	)
}

type replicationReply struct {
	AuthoritativeRegion string
	Tables              map[string]replicate.Status
}

func (a *API) replicationStatus(*route.Request) (replicationReply, error) {
	return replicationReply{a.Replicator.Authority, a.Replicator.Statuses()}, nil
}

// copyRoute gives another region the whole of a table, secrets and all, or nothing.
func copyRoute[K comparable, V any, R replicate.Row[V]](kind *replicate.Kind[K, V, R]) route.Route {
	return route.Route{
		Get: kind.Path(), At: route.AuthoritativeRegion, Allow: management,
		Do: route.Read(func(_ *route.Request, s *store.Snapshot) (replicate.Copy, error) { return kind.Copy(s) }),
	}
}

// sharingRoutes are what other regions call to share a table whose rows they use.
func sharingRoutes[V any, R replicate.Row[V]](kind *replicate.Kind[string, V, R], mayDelete route.Gate) []route.Route {
	return []route.Route{
		copyRoute(kind),
		{Put: kind.Path(), At: route.AuthoritativeRegion, Allow: management, Do: route.With(func(r *route.Request, rows *[]V) (struct{}, error) {
			_, err := r.Write(kind.Adopt(*rows))
			return struct{}{}, err
		})},
		{Get: kind.UsesPath(), Allow: mayDelete, Do: route.Read(func(r *route.Request, s *store.Snapshot) (replicate.Uses, error) {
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
	if err := replicate.CheckUnused(r.Context(), a.Replicator, kind, keys, r.Token()); err != nil {
		return err
	}
	_, err := r.Write(command)
	return err
}
