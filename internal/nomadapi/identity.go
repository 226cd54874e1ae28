package nomadapi

import (
	"strings"

	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *API) identityRoutes() []route.Route {
	return []route.Route{
		{Get: "/.well-known/openid-configuration", At: route.AnyServer, Allow: route.Public, Do: route.Do(a.describeIssuer)},
		{Get: "/v1/internal/identity/{alloc}", Allow: anyNode, Do: route.Do(a.signIdentity)},
	}
}

func (a *API) signIdentity(r *route.Request) (*model.SignedIdentity, error) {
	alloc, err := r.ID("alloc")
	if err != nil {
		return nil, err
	}
	return a.Issuer.ForTask(r.Context(), r.State(), grant(r).Node, alloc, r.Query.Get("task"), r.Query.Get("name"))
}

// issuerView is the provider metadata of OpenID Connect Discovery.
type issuerView struct {
	Issuer        string   `json:"issuer"`
	KeySet        string   `json:"jwks_uri"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
}

func (a *API) describeIssuer(*route.Request) (issuerView, error) {
	url := a.Issuer.URL
	if url == "" {
		return issuerView{}, model.NotFoundf("OIDC Discovery endpoint disabled: set server.oidc_issuer")
	}
	return issuerView{
		Issuer: url, KeySet: strings.TrimSuffix(url, "/") + "/.well-known/jwks.json",
		Algorithms: []string{string(identity.Algorithm)}, ResponseTypes: []string{"code"}, SubjectTypes: []string{"public"},
	}, nil
}
