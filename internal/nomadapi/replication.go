package nomadapi

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func (a *API) replicationRoutes() []route.Route {
	return slices.Concat(
		[]route.Route{{Get: "/v1/operator/replication", Allow: management, Do: route.Do(a.replicationStatus)}},
		sharingRoutes(replicate.Pools, onPools(acl.PoolDelete)), sharingRoutes(replicate.Namespaces, management),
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
func copyRoute(kind *replicate.Kind) route.Route {
	return route.Route{
		Get: kind.Path(), At: route.AuthoritativeRegion, Allow: management,
		Do: route.Read(func(_ *route.Request, s *store.Snapshot) (replicate.Copy, error) { return kind.Copy(s) }),
	}
}

// sharingRoutes are what other regions call to share a table whose rows they use.
func sharingRoutes(kind *replicate.Kind, mayDelete route.Gate) []route.Route {
	return []route.Route{
		copyRoute(kind),
		{Put: kind.Path(), At: route.AuthoritativeRegion, Allow: management, Do: route.With(func(r *route.Request, rows *[]jsontext.Value) (struct{}, error) {
			adopt, err := kind.Adopt(*rows)
			if err == nil {
				_, err = r.Write(adopt)
			}
			return struct{}{}, err
		})},
		{Get: kind.UsesPath(), Allow: mayDelete, Do: route.Read(func(r *route.Request, s *store.Snapshot) (replicate.Uses, error) {
			return kind.UsesOf(s, r.Query["name"]), nil
		})},
	}
}

// A deletion is a command that can say, before any region is asked, whether it makes sense.
type deletion interface {
	store.Command
	Check(table.Reader) error
}

// deleteShared deletes rows that no region uses.
func (a *API) deleteShared(r *route.Request, kind *replicate.Kind, keys []string, command deletion) error {
	if err := command.Check(r.State()); err != nil {
		return err
	}
	if err := a.Replicator.CheckUnused(r.Context(), kind, keys, r.Token()); err != nil {
		return err
	}
	_, err := r.Write(command)
	return err
}
