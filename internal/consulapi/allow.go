package consulapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/transport"
)

// grant is the caller's, on any route that is not public.
func grant(r *route.Request) *consulacl.Grant { return r.Caller.(*consulacl.Grant) }

// filtered lets in anybody with no token or a good one. The handler checks what it does, and shows only what they may see.
var filtered = route.If(func(*route.Request, *consulacl.Grant) error { return nil })

// needs asks for a level of a resource that has no names, such as Operator.
func needs(level consulacl.Level, resource consulacl.Resource) route.Gate {
	return route.If(func(_ *route.Request, g *consulacl.Grant) error { return g.Require(level, resource, "") })
}

// onPath asks for a level of the resource that a wildcard of the path names.
func onPath(level consulacl.Level, resource consulacl.Resource, wildcard string) route.Gate {
	return route.If(func(r *route.Request, g *consulacl.Grant) error {
		return g.Require(level, resource, r.PathValue(wildcard))
	})
}

// onAgent asks for a level of this agent.
func (a *API) onAgent(level consulacl.Level) route.Gate {
	return route.If(func(_ *route.Request, g *consulacl.Grant) error {
		return g.Require(level, consulacl.Agent, a.Self.Name)
	})
}

// governing also asks for the scheduler's token, where there is a scheduler, since the cluster is its too.
func (a *API) governing(allow route.Gate) route.Gate {
	return func(r *route.Request) error {
		if err := allow(r); err != nil || !a.Control.Guarded() {
			return err
		}
		return a.Control.AsOperator(r, cmp.Or(model.Secret(r.Header.Get("X-Nomad-Token")), r.Token()))
	}
}

// barNodes keeps a node's certificate from what would let it become a server, in a cluster that
// schedules and has no tokens to ask for. It comes before forwarding, past which the request seems a server's.
func (a *API) barNodes(r *route.Request) error {
	if a.Config.DiscoveryOnly || a.Control.Guarded() || route.Peer(r.Request).Role != transport.Node {
		return nil
	}
	method, path, _ := strings.Cut(r.Pattern, " ")
	under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	if under("/v1/operator/keyring") || under("/debug/") || method != http.MethodGet &&
		(under("/v1/operator/") || under("/v1/agent/join") || under("/v1/agent/leave") || under("/v1/agent/force-leave")) {
		return model.Forbiddenf("Permission denied: a node may not ask this; send it to a server's own HTTP address")
	}
	return nil
}
