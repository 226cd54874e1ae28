package nomadapi

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
)

const defaultTokenTTL, maxTokenTTL = time.Hour, 365 * 24 * time.Hour

func (a *API) joinRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/join-tokens", Allow: management, Do: joinTokenList.Serve},
		{Put: "/v1/join-tokens", Allow: management, Do: route.With(a.createJoinToken)},
		{Delete: "/v1/join-token/{token}", Allow: management, Do: route.Do(revokeJoinToken)},
		a.admission(), // for a follower to forward to
	}
}

// EnrollRoutes are all that a server offers on transport.Enroll.
func (a *API) EnrollRoutes() []route.Route {
	return []route.Route{a.admission(), {Put: pki.RenewPath, At: route.Local, Allow: route.Public, Do: route.With(a.renew)}}
}

func (a *API) admission() route.Route {
	return route.Route{Put: pki.JoinPath, Allow: route.Public, Do: route.With(a.admit)}
}

var joinTokenList = route.List[*model.JoinToken, *model.JoinToken]{
	From: route.ByID(store.JoinTokens, func(token *model.JoinToken) model.ID { return token.ID }),
	View: route.AsIs[*model.JoinToken],
}

var errNoCA = model.Invalidf("this cluster has no CA of its own, and so no join tokens: start its first server with -auto-tls")

type joinTokenRequest struct {
	Role model.JoinRole
	TTL  string
}

type joinTokenReply struct {
	model.JoinToken
	Token string
}

func (a *API) createJoinToken(r *route.Request, in *joinTokenRequest) (*joinTokenReply, error) {
	if a.Keeper == nil {
		return nil, errNoCA
	}
	ttl, err := time.ParseDuration(cmp.Or(in.TTL, defaultTokenTTL.String()))
	if err != nil || ttl <= 0 || ttl > maxTokenTTL {
		return nil, model.Invalidf("invalid TTL %q: use a duration such as 30m, of at most %.0fh", in.TTL, maxTokenTTL.Hours())
	}
	invitation := model.Invitation{
		Role: cmp.Or(in.Role, model.JoinAsNode), Region: r.Region(), Secret: model.NewSecret(), CAPin: a.Keeper.Pin(), Servers: a.Cluster.Peers(),
	}
	now := model.Now()
	token := model.JoinToken{
		ID: model.JoinTokenID(invitation.Secret), Role: invitation.Role, SecretHash: invitation.Secret.Hash(), CreateTime: now, ExpireTime: now.Add(ttl),
	}
	index, err := r.Write(&store.CreateJoinToken{Token: token})
	token.CreateIndex, token.ModifyIndex = index, index
	return &joinTokenReply{token, string(invitation.Token())}, err
}

func revokeJoinToken(r *route.Request) (route.Empty, error) {
	id, err := r.ID("token")
	if err == nil {
		_, err = r.Write(&store.RevokeJoinToken{ID: id})
	}
	return route.Empty{}, err
}

// admit trades a join token for a place in the cluster.
func (a *API) admit(r *route.Request, in *pki.Petition) (*pki.Grant, error) {
	if a.Keeper == nil {
		return nil, errNoCA
	}
	state, secret := r.State(), model.Secret(in.TokenSecret)
	switch token := store.JoinTokens.Get(state, model.JoinTokenID(secret)); {
	case token == nil || !secret.HashesTo(token.SecretHash):
		return nil, model.Forbiddenf("the join token is unknown: it has been revoked or altered, or expired long ago")
	case model.Now() > token.ExpireTime:
		return nil, model.Forbiddenf("the join token expired at %s", token.ExpireTime.Time().UTC().Format(time.RFC3339))
	case in.Role != token.Role:
		return nil, model.Forbiddenf("the join token is for a %s", token.Role)
	case token.Role == model.JoinAsServer:
		return a.Keeper.GrantServer(a.Cluster.Gossip.PrimaryKey(), a.gossipAddresses()), nil
	case in.NodeID.IsZero():
		return nil, model.Invalidf("the node has no ID")
	}
	if old := store.Nodes.Get(state, in.NodeID); old != nil && !model.Secret(in.NodeSecret).HashesTo(old.SecretHash) {
		return nil, model.Forbiddenf("the ID %s belongs to another node", in.NodeID)
	}
	return a.Keeper.GrantNode(in.NodeID.String(), in.CSR, slices.Sorted(slices.Values(a.Cluster.Peers())))
}

func (a *API) gossipAddresses() (addresses []string) {
	for _, member := range a.Cluster.Gossip.Members() {
		if member.Alive() {
			addresses = append(addresses, net.JoinHostPort(member.Addr.String(), strconv.Itoa(int(member.Port))))
		}
	}
	return addresses
}

// renew gives a node a new certificate for the ID in the one that it has shown.
func (a *API) renew(r *route.Request, in *pki.Petition) (*pki.Grant, error) {
	caller := route.Peer(r.Request)
	if caller.Role != transport.Node || caller.Region != r.Region() || caller.NodeID == "" {
		return nil, model.Forbiddenf("only a node of region %q can renew its certificate here", r.Region())
	}
	return a.Keeper.GrantNode(caller.NodeID, in.CSR, nil)
}
