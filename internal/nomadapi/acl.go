package nomadapi

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) aclRoutes() []route.Route {
	return a.needingACLs(slices.Concat(
		[]route.Route{{Put: "/v1/acl/bootstrap", At: route.AuthoritativeRegion, Allow: route.Public, Do: route.With(a.bootstrap)}},
		a.tokenRoutes(), aclPolicyRoutes, roleRoutes, a.authMethodRoutes(), bindingRuleRoutes, a.loginRoutes(),
	))
}

// needingACLs refuses the routes where ACLs are off.
func (a *API) needingACLs(routes []route.Route) []route.Route {
	for i, plain := range routes {
		routes[i].Do = func(r *route.Request) (any, error) {
			if !a.Config.ACL.Enabled {
				return nil, model.Invalidf("ACL support disabled")
			}
			return plain.Do(r)
		}
	}
	return waitable(routes)
}

// goAuthoritative sends a request about something global on to the authoritative region, unless this is it.
func (a *API) goAuthoritative(r *route.Request, global bool) error {
	if global && !a.Replicator.IsAuthority() {
		return r.MoveTo(a.Replicator.Authority)
	}
	return nil
}

func (a *API) bootstrap(r *route.Request, body *struct{ BootstrapSecret model.Secret }) (*tokenView, error) {
	command := &store.BootstrapACL{Token: model.ACLToken{
		AccessorID: model.NewID(), SecretID: cmp.Or(body.BootstrapSecret, model.NewSecret()),
		Name: "Bootstrap Token", Type: model.ManagementToken, Global: true, CreateTime: model.Now(),
	}}
	if !isUUID(command.Token.SecretID) {
		return nil, model.Invalidf("invalid acl token")
	}
	var err error
	if command.ResetIndex, err = access.ResetIndex(a.Config.Server.DataDir); err != nil {
		return nil, err
	}
	if err := command.Check(r.State()); err != nil { // so that strangers cannot fill the log
		return nil, err
	}
	err = writeRow(r, command, &command.Token.Stamp)
	return newTokenView(r.State(), &command.Token), err
}

func isUUID(secret model.Secret) bool {
	_, err := model.ParseID(string(secret)) // its error would quote the secret
	return err == nil
}
