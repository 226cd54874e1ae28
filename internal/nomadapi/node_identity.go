package nomadapi

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/route"
)

func (a *API) nodeIdentityRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/acl/identity/client-introduction-token", Allow: scope(acl.NodeScope, acl.Write), Do: route.With(a.introduceNode)},
		{Get: "/v1/client/identity", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Read), Do: route.Do(a.readNodeIdentity)},
		{Put: "/v1/client/identity/renew", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Write), Do: route.Do(a.renewNodeIdentity)},
		{Get: node.IdentityPath, Allow: anyNode, Do: route.Do(a.signNodeIdentity)},
	}
}

type jwtReply struct{ JWT string }

type introductionBody struct {
	TTL                model.TextDuration
	NodeName, NodePool string
}

func (a *API) introduceNode(r *route.Request, body *introductionBody) (jwtReply, error) {
	limits := a.Config.Server.ClientIntroduction
	ttl, pool := cmp.Or(time.Duration(body.TTL), limits.DefaultTTL), cmp.Or(body.NodePool, model.DefaultPool)
	if ttl < 0 || ttl > limits.MaxTTL {
		return jwtReply{}, model.Invalidf("the TTL %s is not between 0 and client_introduction.max_identity_ttl, which is %s", ttl, limits.MaxTTL)
	}
	if err := model.ValidatePoolName(pool); err != nil {
		return jwtReply{}, err
	}
	token, err := a.Issuer.Introduce(r.Context(), pool, body.NodeName, ttl)
	return jwtReply{string(token)}, err
}

func (a *API) signNodeIdentity(r *route.Request) (jwtReply, error) {
	token, err := a.Issuer.ForNode(r.Context(), r.State(), grant(r).Node)
	return jwtReply{string(token)}, err
}

func (a *API) readNodeIdentity(r *route.Request) (reply struct{ Claims jsontext.Value }, err error) {
	reply.Claims, err = a.Node.Claims(r.Context())
	return reply, err
}

func (a *API) renewNodeIdentity(r *route.Request) (struct{}, error) {
	_, err := a.Node.RenewIdentity(r.Context())
	return struct{}{}, err
}
