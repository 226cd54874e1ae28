package nomadapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/muster/muster/internal/login"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) loginRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/acl/login", Allow: route.Public, Do: route.With(a.loginByJWT)},
		{Put: "/v1/acl/oidc/auth-url", Allow: route.Public, Do: route.With(a.beginOIDC)},
		{Put: "/v1/acl/oidc/complete-auth", Allow: route.Public, Do: route.With(a.completeOIDC)},
	}
}

type loginBody struct {
	AuthMethodName string
	LoginToken     model.Secret
	login.Return
}

// methodOf also sends the login to where its token will be written, so that one leader sees both halves of a visit.
func (a *API) methodOf(r *route.Request, body *loginBody) (*model.AuthMethod, error) {
	method := store.AuthMethods.Get(r.State(), body.AuthMethodName)
	if method == nil {
		return nil, model.Invalidf("auth-method %.128q not found", body.AuthMethodName)
	}
	return method, a.goAuthoritative(r, method.TokenLocality == model.GlobalTokens)
}

func (a *API) loginByJWT(r *route.Request, body *loginBody) (any, error) {
	method, err := a.methodOf(r, body)
	if err != nil {
		return nil, err
	}
	identity, err := a.Logins.Present(r.Context(), method, body.LoginToken)
	if errors.Is(err, model.ErrForbidden) {
		return route.Refusal(http.StatusUnauthorized, err.Error()), nil
	} else if err != nil {
		return nil, err
	}
	return a.tokenFor(r, method, identity)
}

func (a *API) beginOIDC(r *route.Request, body *loginBody) (reply struct{ AuthURL string }, _ error) {
	method, err := a.methodOf(r, body)
	if err == nil {
		reply.AuthURL, err = a.Logins.Begin(r.Context(), method, body.Visit)
	}
	return reply, err
}

func (a *API) completeOIDC(r *route.Request, body *loginBody) (*tokenView, error) {
	method, err := a.methodOf(r, body)
	if err != nil {
		return nil, err
	}
	identity, err := a.Logins.Complete(r.Context(), method, body.Return)
	if err != nil {
		return nil, err
	}
	return a.tokenFor(r, method, identity)
}

// tokenFor makes a token of the roles and policies that the method's rules name and that exist.
func (a *API) tokenFor(r *route.Request, method *model.AuthMethod, identity *login.Identity) (*tokenView, error) {
	s := r.State()
	if store.AuthMethods.Get(s, method.Name) != method {
		return nil, model.Forbiddenf("auth-method %q changed during the login; log in again", method.Name)
	}
	name, _ := identity.Expand(method.TokenNameFormat, method) // a name may have gaps
	token := &model.ACLToken{
		AccessorID: model.NewID(), SecretID: model.NewSecret(), Name: fmt.Sprintf("%.*s", model.MaxACLLabel, name),
		Type: model.ClientToken, Global: method.TokenLocality == model.GlobalTokens, ExpirationTTL: method.MaxTokenTTL,
	}
	for _, binding := range a.Logins.Bind(identity, method, store.BindingRulesByMethod.List(s, method.Name)) {
		switch role := store.ACLRolesByName.First(s, binding.Name); {
		case binding.Type == model.BindManagement:
			token.Type, token.Policies, token.Roles = model.ManagementToken, nil, nil
			return a.createToken(r, token)
		case binding.Type == model.BindRole && role != nil:
			token.Roles = append(token.Roles, model.ACLRoleLink{ID: role.ID, Name: role.Name})
		case binding.Type == model.BindPolicy && store.ACLPolicies.Get(s, binding.Name) != nil:
			token.Policies = append(token.Policies, binding.Name)
		}
	}
	if token.Policies == nil && token.Roles == nil {
		return nil, model.Invalidf("no role or policy bindings matched")
	}
	return a.createToken(r, token)
}
