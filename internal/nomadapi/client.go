package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/route"
)

// clientRoutes are answered by a node rather than from the servers' state.
func (a *API) clientRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/client/metadata", At: route.NamedNode, Do: route.Do(a.readMeta)},
		{Put: "/v1/client/metadata", At: route.NamedNode, Do: route.With(a.applyMeta)},
	}
}

func (a *API) readMeta(*route.Request) (node.Meta, error) { return a.Node.Meta(), nil }

func (a *API) applyMeta(_ *route.Request, body *api.NodeMetaApplyRequest) (node.Meta, error) {
	return a.Node.ApplyMeta(body.Meta)
}
