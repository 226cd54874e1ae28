package nomadapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// oneTimeTTL is how long a one-time token can be exchanged.
const oneTimeTTL = 10 * time.Minute

func (a *API) tokenRoutes() []route.Route {
	itsHolder := when(func(r *route.Request, g *acl.Grant) bool {
		return g.IsManagement() || g.Accessor.String() == r.PathValue("id")
	})
	anyHolder := when(func(_ *route.Request, g *acl.Grant) bool { return g.IsManagement() || !g.Accessor.IsZero() })
	return []route.Route{
		{Get: "/v1/acl/tokens", Allow: management, Do: tokenList.Serve},
		{Get: "/v1/acl/token/self", Allow: filtered, Do: route.Read(readOwnToken)},
		{Get: "/v1/acl/token/{id}", Allow: itsHolder, Do: route.Read(readToken)},
		{Put: "/v1/acl/token", Allow: management, Do: route.With(a.putToken)},
		{Put: "/v1/acl/token/{id}", Allow: management, Do: route.With(a.putToken)},
		{Delete: "/v1/acl/token/{id}", Allow: management, Do: route.Do(a.deleteToken)},
		{Put: "/v1/acl/token/onetime", Allow: anyHolder, Do: route.Do(createOneTimeToken)},
		{Put: "/v1/acl/token/onetime/exchange", Allow: route.Public, Do: route.With(exchangeOneTimeToken)},
	}
}

// A tokenView is the one form of a token that has its secret.
type tokenView struct {
	tokenStub
	AccessorID string
	SecretID   string
}

func newTokenView(s *store.Snapshot, token *model.ACLToken) *tokenView {
	return &tokenView{newTokenStub(s, token), token.AccessorID.String(), string(token.SecretID)}
}

// withCurrentRoles leaves out the roles that have been deleted, and gives the rest their present names.
func withCurrentRoles(s *store.Snapshot, token *model.ACLToken) *model.ACLToken {
	shown := *token
	shown.Roles = nil
	for _, link := range token.Roles {
		if role := store.ACLRoles.Get(s, link.ID); role != nil {
			shown.Roles = append(shown.Roles, model.ACLRoleLink{ID: role.ID, Name: role.Name})
		}
	}
	return &shown
}

var tokenList = route.List[*model.ACLToken, tokenStub]{
	From: route.ByAge(store.ACLTokens, store.ACLTokensByAge, func(t *model.ACLToken) model.ID { return t.AccessorID }),
	Keep: func(r *route.Request) func(*model.ACLToken) bool {
		onlyGlobal := r.Flag("global")
		return func(token *model.ACLToken) bool { return token.Global || !onlyGlobal }
	},
	View: inState(newTokenStub),
}

func readToken(r *route.Request, s *store.Snapshot) (*tokenView, error) {
	token, err := identified(r, s, store.ACLTokens, "ACL token")
	if err != nil {
		return nil, err
	}
	return newTokenView(s, token), nil
}

// ownToken is nil for a caller who is not the holder of a stored token.
func ownToken(r *route.Request, s *store.Snapshot) *model.ACLToken {
	return store.ACLTokens.Get(s, grant(r).Accessor)
}

func readOwnToken(r *route.Request, s *store.Snapshot) (*tokenView, error) {
	switch token := ownToken(r, s); {
	case token != nil:
		return newTokenView(s, token), nil
	case grant(r).Kind == acl.Anonymous:
		anonymous := &model.ACLToken{Name: "Anonymous Token", Type: model.ClientToken, Policies: []string{model.AnonymousPolicy}}
		return &tokenView{tokenStub: tokenStub{ACLToken: anonymous}, AccessorID: "anonymous"}, nil
	}
	return nil, model.NotFoundf("ACL token not found")
}

type tokenBody struct {
	model.ACLToken
	SecretID model.Secret
}

// putToken creates a token, changes one, or takes in one whose IDs were made elsewhere.
func (a *API) putToken(r *route.Request, body *tokenBody) (_ *tokenView, err error) {
	token, s := &body.ACLToken, r.State()
	token.SecretID = body.SecretID
	if err := agree(r, &token.AccessorID, "ACL token accessor"); err != nil {
		return nil, err
	}
	old := store.ACLTokens.Get(s, token.AccessorID)
	if old != nil && old.Global != token.Global { // before it moves to a region that would take it for an upload
		return nil, model.Invalidf("cannot toggle global mode of %s", old.AccessorID)
	}
	if err := a.goAuthoritative(r, token.Global); err != nil {
		return nil, err
	}
	if token.Roles, err = linkRoles(s, token.Roles); err != nil {
		return nil, err
	}
	switch {
	case old != nil:
		return updateToken(r, *old, token)
	case token.AccessorID.IsZero() && token.SecretID == "":
		token.AccessorID, token.SecretID = model.NewID(), model.NewSecret()
	case token.SecretID == "":
		return nil, model.NotFoundf("cannot find token %s", token.AccessorID)
	case token.AccessorID.IsZero() || !isUUID(token.SecretID):
		return nil, model.Invalidf("an uploaded token needs an AccessorID and a SecretID, each a UUID")
	case r.Imports():
		token.CreateTime, token.Stamp = cmp.Or(token.CreateTime, model.Now()), model.Stamp{}
		return addToken(r, token)
	case token.Type == model.ManagementToken:
		return nil, model.Invalidf("cannot upload management tokens")
	}
	return a.createToken(r, token)
}

// linkRoles finds each role by its ID or else its name.
func linkRoles(s *store.Snapshot, asked []model.ACLRoleLink) (links []model.ACLRoleLink, _ error) {
	for _, link := range asked {
		role := store.ACLRoles.Get(s, link.ID)
		if link.ID.IsZero() {
			role = store.ACLRolesByName.First(s, link.Name)
		}
		if role == nil {
			return nil, model.Invalidf("cannot find role %s", cmp.Or(link.ID.String(), link.Name))
		}
		if link = (model.ACLRoleLink{ID: role.ID, Name: role.Name}); !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	return links, nil
}

func (a *API) createToken(r *route.Request, token *model.ACLToken) (*tokenView, error) {
	token.CreateTime, token.Stamp = model.Now(), model.Stamp{}
	life, limits := time.Duration(token.ExpirationTTL), a.Config.ACL
	if token.ExpirationTime != 0 {
		life = token.ExpirationTime.Sub(token.CreateTime)
	}
	switch {
	case token.ExpirationTime == 0 && life == 0:
	case life < limits.TokenMinExpirationTTL:
		return nil, model.Invalidf("expiration time cannot be less than %s in the future (was %s)", limits.TokenMinExpirationTTL, life)
	case life > limits.TokenMaxExpirationTTL:
		return nil, model.Invalidf("expiration time cannot be more than %s in the future (was %s)", limits.TokenMaxExpirationTTL, life)
	default:
		token.ExpirationTime = token.CreateTime.Add(life)
	}
	return addToken(r, token)
}

func addToken(r *route.Request, token *model.ACLToken) (*tokenView, error) {
	if err := token.Validate(); err != nil {
		return nil, err
	}
	err := writeRow(r, &store.CreateACLToken{Token: *token}, &token.Stamp)
	return newTokenView(r.State(), token), err
}

func updateToken(r *route.Request, token model.ACLToken, asked *model.ACLToken) (*tokenView, error) {
	switch {
	case cmp.Or(asked.ExpirationTTL, token.ExpirationTTL) != token.ExpirationTTL:
		return nil, model.Invalidf("cannot update expiration TTL")
	case cmp.Or(asked.ExpirationTime, token.ExpirationTime) != token.ExpirationTime:
		return nil, model.Invalidf("cannot update expiration time")
	case cmp.Or(asked.SecretID, token.SecretID) != token.SecretID:
		return nil, model.Invalidf("cannot update the secret ID")
	}
	token.Name, token.Type, token.Policies, token.Roles = asked.Name, asked.Type, asked.Policies, asked.Roles
	if err := token.Validate(); err != nil {
		return nil, err
	}
	err := writeRow(r, &store.UpdateACLToken{
		AccessorID: token.AccessorID, Name: token.Name, Type: token.Type, Policies: token.Policies, Roles: token.Roles,
	}, &token.Stamp)
	return newTokenView(r.State(), &token), err
}

func (a *API) deleteToken(r *route.Request) (route.Empty, error) {
	token, err := identified(r, r.State(), store.ACLTokens, "ACL token")
	if err != nil {
		return route.Empty{}, model.Invalidf("Cannot delete nonexistent tokens: %s", r.PathValue("id"))
	}
	if err = a.goAuthoritative(r, token.Global); err == nil {
		_, err = r.Write(&store.DeleteACLTokens{AccessorIDs: []model.ID{token.AccessorID}})
	}
	return route.Empty{}, err
}

type oneTimeView struct {
	model.OneTimeToken
	OneTimeSecretID string
}

type oneTimeReply struct {
	Index        uint64
	OneTimeToken *oneTimeView `json:",omitzero"`
	Token        *tokenView   `json:",omitzero"`
}

func createOneTimeToken(r *route.Request) (oneTimeReply, error) {
	token, secret := ownToken(r, r.State()), model.NewSecret()
	if token == nil {
		return oneTimeReply{}, errDenied
	}
	once := model.OneTimeToken{SecretHash: secret.Hash(), AccessorID: token.AccessorID, ExpiresAt: model.Now().Add(oneTimeTTL)}
	err := writeRow(r, &store.PutOneTimeToken{Token: once}, &once.Stamp)
	return oneTimeReply{Index: once.ModifyIndex, OneTimeToken: &oneTimeView{once, string(secret)}}, err
}

func exchangeOneTimeToken(r *route.Request, body *struct{ OneTimeSecretID model.Secret }) (oneTimeReply, error) {
	spend := &store.SpendOneTimeToken{SecretHash: body.OneTimeSecretID.Hash()}
	token, err := spend.Buys(r.State(), model.Now())
	if err != nil {
		return oneTimeReply{}, err
	}
	index, err := r.Write(spend)
	return oneTimeReply{Index: index, Token: newTokenView(r.State(), token)}, err
}
