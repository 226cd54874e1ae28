package consulapi

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// A local token is written in its own datacenter, and any other in the primary.
func (a *API) tokenRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/acl/tokens", Allow: readACLs, Do: route.Read(listTokens)},
		{Get: "/v1/acl/token/self", Allow: filtered, Do: route.Read(readOwnToken)},
		{Get: "/v1/acl/token/{id}", Allow: readACLs, Do: route.Read(a.readToken)},
		{Put: "/v1/acl/token", Allow: writeACLs, Do: strictly(a.createToken)},
		{Put: "/v1/acl/token/{id}", Allow: writeACLs, Do: strictly(a.updateToken)},
		{Put: "/v1/acl/token/{id}/clone", Allow: writeACLs, Do: route.With(a.cloneToken)},
		{Delete: "/v1/acl/token/{id}", Allow: writeACLs, Do: route.Do(a.deleteToken)},
	}
}

// The bounds of a token's life, if it has an end.
const minTokenTTL, maxTokenTTL = time.Minute, 24 * time.Hour

type tokenRequest struct {
	AccessorID        string
	SecretID          model.Secret
	Name, Description string
	privileges
	Roles          []api.ACLLink
	Local          bool
	ExpirationTTL  api.ReadableDuration
	ExpirationTime model.Instant

	AuthMethod, Rules, Namespace, Partition string // to be refused

	// These come back with a token that was read, and are not the caller's to set.
	model.Stamp
	Hash, Legacy, ID jsontext.Value
	CreateTime       model.Instant // except in an import
}

// resolve returns what may change of a token.
func (t *tokenRequest) resolve(s *store.Snapshot) (store.UpdateConsulToken, error) {
	if t.AuthMethod != "" || t.Rules != "" {
		return store.UpdateConsulToken{}, model.Invalidf("a token cannot have an AuthMethod or Rules of its own: link it to policies")
	}
	conferred, errPrivileges := t.privileges.resolve(s, t.Local)
	roles, errRoles := linkIDs("role", t.Roles, func(link api.ACLLink) string {
		if role := findRole(s, link); role != nil {
			return role.ID
		}
		return ""
	})
	return store.UpdateConsulToken{Name: t.Name, Description: t.Description, Privileges: conferred, RoleIDs: roles},
		errors.Join(errPrivileges, errRoles, checkCommon(t.Name+t.Description, t.Namespace, t.Partition))
}

func (t *tokenRequest) expiry(now model.Instant) (model.Instant, error) {
	ttl := t.ExpirationTTL.Duration()
	switch {
	case ttl == 0 && t.ExpirationTime == 0:
		return 0, nil
	case ttl != 0 && t.ExpirationTime != 0:
		return 0, model.Invalidf("Token Expiration TTL and Expiration Time cannot both be set")
	case ttl == 0:
		ttl = t.ExpirationTime.Sub(now)
	}
	switch {
	case ttl < minTokenTTL:
		return 0, model.Invalidf("ExpirationTime cannot be less than %s in the future (was %s)", minTokenTTL, ttl)
	case ttl > maxTokenTTL:
		return 0, model.Invalidf("ExpirationTime cannot be more than %s in the future (was %s)", maxTokenTTL, ttl)
	}
	return now.Add(ttl), nil
}

// elsewhere reports whether the request is for the primary datacenter to answer, and this is not it.
func (a *API) elsewhere(local bool) bool {
	return !local && !a.Replicator.IsAuthority()
}

func (a *API) createToken(r *route.Request, body *tokenRequest) (*tokenView, error) {
	if a.elsewhere(body.Local) {
		return nil, r.MoveTo(a.Replicator.Authority)
	}
	if body.AccessorID != "" && !isOwnID(body.AccessorID) {
		return nil, model.Invalidf("Invalid Token: AccessorID is not a valid UUID, or is a reserved one")
	}
	now := model.Now()
	secret, errSecret := secretOrNew(body.SecretID)
	expiry, errExpiry := body.expiry(now)
	if r.Imports() && body.SecretID != "" && body.ExpirationTTL == 0 { // a legacy token's secret may be any text
		secret, expiry, now, errSecret, errExpiry = body.SecretID, body.ExpirationTime, cmp.Or(body.CreateTime, now), nil, nil
	}
	asked, err := body.resolve(r.State())
	if err := errors.Join(errSecret, errExpiry, err); err != nil {
		return nil, err
	}
	return addToken(r, model.ConsulToken{
		AccessorID: cmp.Or(strings.ToLower(body.AccessorID), model.NewID().String()), SecretID: secret,
		Name: asked.Name, Description: asked.Description, Privileges: asked.Privileges, RoleIDs: asked.RoleIDs,
		Local: body.Local, CreateTime: now, ExpirationTime: expiry,
	})
}

func addToken(r *route.Request, token model.ConsulToken) (*tokenView, error) {
	command := &store.CreateConsulToken{Token: token}
	if _, err := r.Write(command); err != nil {
		return nil, err
	}
	return viewToken(r.State(), command.Stored, true), nil
}

// tokenToChange returns the token in the path, unless the request has to move to where that is kept.
func (a *API) tokenToChange(r *route.Request) (*model.ConsulToken, error) {
	token, err := findToken(r.State(), pathLink(r).ID)
	if a.elsewhere(token != nil && token.Local) {
		return nil, r.MoveTo(a.Replicator.Authority)
	}
	return token, err
}

func (a *API) updateToken(r *route.Request, body *tokenRequest) (*tokenView, error) {
	old, err := a.tokenToChange(r)
	if err != nil {
		return nil, err
	}
	switch {
	case body.AccessorID != "" && !strings.EqualFold(body.AccessorID, old.AccessorID):
		return nil, model.Invalidf("Token Accessor ID in URL and payload do not match")
	case body.SecretID != "" && body.SecretID != old.SecretID:
		return nil, model.Invalidf("Changing a token's SecretID is not permitted")
	case body.Local != old.Local:
		return nil, model.Invalidf("Cannot toggle local mode of %s", old.AccessorID)
	case body.ExpirationTTL != 0 || body.ExpirationTime != 0 && body.ExpirationTime != old.ExpirationTime:
		return nil, model.Invalidf("Cannot change expiration time of %s", old.AccessorID)
	}
	command, err := body.resolve(r.State())
	if err != nil {
		return nil, err
	}
	command.AccessorID = old.AccessorID
	if _, err := r.Write(&command); err != nil {
		return nil, err
	}
	return viewToken(r.State(), command.Stored, true), nil
}

func (a *API) cloneToken(r *route.Request, body *struct{ Description string }) (*tokenView, error) {
	old, err := a.tokenToChange(r)
	if err = cmp.Or(err, checkCommon(body.Description, "", "")); err != nil {
		return nil, err
	}
	if old.Task != nil {
		return nil, model.Invalidf("Cannot clone a task's token, which ends with its allocation")
	}
	token := *old
	token.AccessorID, token.SecretID, token.CreateTime = model.NewID().String(), model.NewSecret(), model.Now()
	token.Description = cmp.Or(body.Description, old.Description)
	return addToken(r, token)
}

func (a *API) deleteToken(r *route.Request) (bool, error) {
	if _, err := a.tokenToChange(r); err != nil && !errors.Is(err, errNoSuchToken) {
		return false, err
	}
	accessor := pathLink(r).ID
	if accessor == grant(r).Accessor && accessor != model.AnonymousAccessor {
		return false, model.Invalidf("Deletion of the request's authorization token is not permitted")
	}
	_, err := r.Write(&store.DeleteConsulACLs{Tokens: []string{accessor}})
	return true, err
}
