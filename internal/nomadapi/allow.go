package nomadapi

import (
	"cmp"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// FaceName is the face's, in headers.
const FaceName = "Nomad"

// Face is the API's dialect.
func (a *API) Face() route.Face {
	return route.Face{Name: FaceName, Callers: a.Tokens, Token: func(r *route.Request) model.Secret {
		return model.Secret(cmp.Or(r.Header.Get("X-Nomad-Token"), route.Bearer(r.Request)))
	}}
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

// permitted returns the test of whether the caller has any of the capabilities in a namespace, for many rows.
func permitted(r *route.Request, anyOf acl.Capability) func(namespace string) bool {
	g := grant(r)
	if g.IsManagement() {
		return func(string) bool { return true }
	}
	known := map[string]bool{}
	return func(namespace string) bool {
		allowed, ok := known[namespace]
		if !ok {
			allowed = g.In(namespace, anyOf)
			known[namespace] = allowed
		}
		return allowed
	}
}

// visible returns the test of whether a list is to include a namespace's rows: they were asked for, and may be seen.
func visible(r *route.Request, anyOf acl.Capability) func(namespace string) bool {
	asked, allowed := r.InNamespace(), permitted(r, anyOf)
	return func(namespace string) bool { return asked(namespace) && allowed(namespace) }
}

// onAlloc asks for any of the capabilities in the namespace of the path's {alloc}, on a server or on its node.
func (a *API) onAlloc(anyOf acl.Capability) route.Gate {
	return route.If(func(r *route.Request, g *acl.Grant) error {
		id, err := r.ID("alloc")
		if err != nil || g.IsManagement() {
			return err
		}
		var alloc *model.Alloc
		if a.Node != nil {
			alloc = a.Node.Alloc(id)
		}
		if alloc == nil && a.Cluster != nil {
			alloc = store.Allocs.Get(r.State(), id)
		}
		switch {
		case alloc != nil:
			return require(g.In(alloc.Job.Namespace, anyOf))
		case g.Anywhere(anyOf):
			return model.NotFoundf("alloc not found")
		}
		return errDenied
	})
}
