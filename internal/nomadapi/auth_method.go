package nomadapi

import (
	"cmp"

	"github.com/muster/muster/internal/login"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) authMethodRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/acl/auth-methods", Allow: route.Public, Do: authMethodList.Serve}, // for those who have yet to log in
		{Get: "/v1/acl/auth-method/{name}", Allow: management, Do: viewed(newAuthMethodView, route.Read(readAuthMethod))},
		{Put: "/v1/acl/auth-method", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newAuthMethodView, route.With(a.putAuthMethod))},
		{Put: "/v1/acl/auth-method/{name}", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newAuthMethodView, route.With(a.putAuthMethod))},
		{Delete: "/v1/acl/auth-method/{name}", At: route.AuthoritativeRegion, Allow: management, Do: route.Do(deleteAuthMethod)},
	}
}

type authMethodStub struct {
	Name    string
	Type    model.AuthMethodType
	Default bool
	Hash    []byte
	model.Stamp
}

var authMethodList = route.List[*model.AuthMethod, authMethodStub]{
	From: route.ByName(store.AuthMethods, func(m *model.AuthMethod) string { return m.Name }),
	View: always(func(m *model.AuthMethod) authMethodStub {
		return authMethodStub{m.Name, m.Type, m.Default, newAuthMethodView(m).Hash, m.Stamp}
	}),
}

func readAuthMethod(r *route.Request, s *store.Snapshot) (*model.AuthMethod, error) {
	return named(r, s, &store.AuthMethods.Index, "ACL auth-method")
}

type authMethodBody struct {
	model.AuthMethod
	Config *model.AuthConfig
}

// putAuthMethod keeps of the old method what the body leaves out.
func (a *API) putAuthMethod(r *route.Request, body *authMethodBody) (*model.AuthMethod, error) {
	m := &body.AuthMethod
	if err := agreeOnName(r.PathValue("name"), &m.Name, "ACL auth-method"); err != nil {
		return nil, err
	}
	now := model.Now()
	old := cmp.Or(store.AuthMethods.Get(r.State(), m.Name), &model.AuthMethod{CreateTime: now, TokenNameFormat: "${auth_method_type}-${auth_method_name}"})
	m.Type, m.TokenLocality = cmp.Or(m.Type, old.Type), cmp.Or(m.TokenLocality, old.TokenLocality)
	m.TokenNameFormat, m.MaxTokenTTL = cmp.Or(m.TokenNameFormat, old.TokenNameFormat), cmp.Or(m.MaxTokenTTL, old.MaxTokenTTL)
	m.CreateTime, m.ModifyTime, m.Stamp = old.CreateTime, now, old.Stamp
	m.Config = cmp.Or(body.Config, &old.Config).WithSecretsOf(&old.Config)
	if err := m.Validate(a.Config.ACL.TokenMinExpirationTTL, a.Config.ACL.TokenMaxExpirationTTL); err != nil {
		return nil, err
	}
	if err := login.Check(m); err != nil {
		return nil, err
	}
	return m, writeRow(r, &store.PutAuthMethods{Methods: []model.AuthMethod{*m}}, &m.Stamp)
}

func deleteAuthMethod(r *route.Request) (route.Empty, error) {
	method, err := named(r, r.State(), &store.AuthMethods.Index, "ACL auth method") // Nomad spells it so here
	if err == nil {
		_, err = r.Write(&store.DeleteAuthMethods{Names: []string{method.Name}})
	}
	return route.Empty{}, err
}
