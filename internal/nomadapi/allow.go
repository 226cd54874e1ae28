package nomadapi

import (
	"cmp"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// FaceName is the face's, in headers.
const FaceName = "Nomad"

// GrantPath is where a node asks what a token stands for.
const GrantPath = "/v1/internal/grant"

// Face is the API's dialect.
func (a *API) Face() route.Face {
	return route.Face{Name: FaceName, Callers: a.Tokens, Prepare: checkStale, Token: func(r *route.Request) model.Secret {
		return model.Secret(cmp.Or(r.Header.Get("X-Nomad-Token"), route.Bearer(r.Request)))
	}}
}

// checkStale keeps a misspelt `false` from allowing a stale read.
func checkStale(r *route.Request) error {
	_, err := r.Bool("stale", false)
	return err
}

var errDenied = model.Forbiddenf("Permission denied")

// grant is the caller's, on any route that is not public.
func grant(r *route.Request) *acl.Grant { return r.Caller.(*acl.Grant) }

func require(allowed bool) error {
	if !allowed {
		return errDenied
	}
	return nil
}

// when lets in those who pass a test.
func when(test func(*route.Request, *acl.Grant) bool) route.Gate {
	return route.If(func(r *route.Request, g *acl.Grant) error { return require(test(r, g)) })
}

var (
	// filtered lets in anybody with no token or a good one. The handler checks what it does, and shows only what they may see.
	filtered   = when(func(*route.Request, *acl.Grant) bool { return true })
	management = when(func(_ *route.Request, g *acl.Grant) bool { return g.IsManagement() })
	// anyNode is for what a node asks as itself. The handler holds it to its own allocations.
	anyNode = when(func(_ *route.Request, g *acl.Grant) bool { return g.Kind == acl.Node })
)

func scope(of acl.Scope, anyOf acl.Capability) route.Gate {
	return when(func(_ *route.Request, g *acl.Grant) bool { return g.Has(of, anyOf) })
}

// inNamespace asks for any of the capabilities in the request's namespace, which is part of the key of what the handler finds.
func inNamespace(anyOf ...acl.Capability) route.Gate {
	return when(func(r *route.Request, g *acl.Grant) bool { return g.In(r.Namespace(), anyOf...) })
}

// listing is inNamespace for a list that may span them all, and that keeps the rows which pass `visible`.
func listing(anyOf acl.Capability) route.Gate {
	return when(func(r *route.Request, g *acl.Grant) bool {
		return r.Namespace() == route.AllNamespaces && g.Anywhere(anyOf) || r.Namespace() != route.AllNamespaces && g.In(r.Namespace(), anyOf)
	})
}

// spanning is listing, except that whoever may see nothing gets an empty list of all namespaces.
func spanning(anyOf acl.Capability) route.Gate {
	return when(func(r *route.Request, g *acl.Grant) bool {
		return r.Namespace() == route.AllNamespaces || g.In(r.Namespace(), anyOf)
	})
}

// permitted returns the test of whether the caller has any of the capabilities in a namespace, for many rows.
func permitted(r *route.Request, anyOf acl.Capability) func(namespace string) bool {
	return grant(r).Permitted(anyOf)
}

// visible returns the test of whether a list is to include a namespace's rows: they were asked for, and may be seen.
func visible(r *route.Request, anyOf acl.Capability) func(namespace string) bool {
	asked, allowed := r.InNamespace(), permitted(r, anyOf)
	return func(namespace string) bool { return asked(namespace) && allowed(namespace) }
}

// anywhere lets in whoever has any of the capabilities in some namespace. The handler checks it in the one that it finds.
func anywhere(anyOf acl.Capability) route.Gate {
	return when(func(_ *route.Request, g *acl.Grant) bool { return g.Anywhere(anyOf) })
}

// whileOpen refuses new work while the operator has closed the cluster to all but management tokens.
func whileOpen(gate route.Gate) route.Gate {
	return func(r *route.Request) error {
		if err := gate(r); err != nil || grant(r).Kind == acl.Management {
			return err
		}
		if config := store.SchedulerConfig.Get(r.State()); config == nil || !config.RejectJobRegistration { // the UI asks before there is a leader
			return nil
		}
		return model.Forbiddenf("job registration, dispatch, and scale are disabled by the scheduler configuration")
	}
}

func both(first, second route.Gate) route.Gate {
	return func(r *route.Request) error { return cmp.Or(first(r), second(r)) }
}

// An owner returns the namespace of the object that a request's path names.
type owner func(*route.Request) (string, error)

func ownerOf[R table.Row](t *table.Table[model.ID, R], noun string, namespace func(R) string) owner {
	return func(r *route.Request) (string, error) {
		row, err := find(r, r.State(), t, noun)
		if err != nil {
			return "", err
		}
		return namespace(row), nil
	}
}

var (
	allocNamespace      = ownerOf(store.Allocs, "alloc", func(a *model.Alloc) string { return a.Job.Namespace })
	evalNamespace       = ownerOf(store.Evals, "eval", func(e *model.Eval) string { return e.Namespace })
	deploymentNamespace = ownerOf(store.Deployments, "deployment", func(d *model.Deployment) string { return d.Namespace })
)

// onRow asks for any of the capabilities in the namespace of a stored object, whichever the request
// names. Only a manager may wait for one that is not there, since nobody knows whose it will be.
func onRow(namespaceOf owner, anyOf acl.Capability) route.Gate {
	return route.If(func(r *route.Request, g *acl.Grant) error {
		if g.IsManagement() || !g.Anywhere(anyOf) {
			return require(g.IsManagement())
		}
		namespace, err := namespaceOf(r)
		return cmp.Or(err, require(g.In(namespace, anyOf)))
	})
}

// onAlloc is onRow for the path's {alloc}, on a server or on its node.
func (a *API) onAlloc(anyOf acl.Capability) route.Gate {
	return onRow(func(r *route.Request) (string, error) {
		id, err := r.ID("alloc")
		if a.Node != nil {
			if alloc := a.Node.Alloc(id); alloc != nil {
				return alloc.Job.Namespace, nil
			}
		}
		if !r.OnServer() {
			return "", cmp.Or(err, model.NotFoundf("Unknown allocation %q", id))
		}
		return allocNamespace(r)
	}, anyOf)
}
