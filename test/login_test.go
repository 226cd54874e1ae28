package test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/login/logintest"
)

// trust gives the provider's users in the group "dev" their team's role, which for "web" exists, and those in "root" everything.
func (a *agent) trust(provider *logintest.Provider, kind, locality string) {
	_, err := a.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: "nodes", Rules: `node { policy = "read" }`}, nil)
	must(a.t, err)
	_, _, err = a.API.ACLRoles().Create(&api.ACLRole{Name: "team-web", Policies: []*api.ACLRolePolicyLink{{Name: "nodes"}}}, nil)
	must(a.t, err)
	_, _, err = a.API.ACLAuthMethods().Create(&api.ACLAuthMethod{
		Name: "sso", Type: kind, Default: true, TokenLocality: locality, MaxTokenTTL: time.Hour, TokenNameFormat: "${auth_method_name}-${value.team}",
		Config: &api.ACLAuthMethodConfig{
			OIDCDiscoveryURL: provider.URL, DiscoveryCaPem: []string{provider.CA}, BoundAudiences: []string{logintest.ClientID},
			OIDCClientID: logintest.ClientID, OIDCClientSecret: logintest.ClientSecret, OIDCEnablePKCE: true,
			AllowedRedirectURIs: []string{"http://127.0.0.1:4649/oidc/callback"},
			ClaimMappings:       map[string]string{"team": "team"}, ListClaimMappings: map[string]string{"groups": "groups"},
		},
	}, nil)
	must(a.t, err)
	for _, rule := range []api.ACLBindingRule{
		{AuthMethod: "sso", Selector: "dev in list.groups", BindType: "role", BindName: "team-${value.team}"},
		{AuthMethod: "sso", Selector: "root in list.groups", BindType: "management"},
	} {
		_, _, err = a.API.ACLBindingRules().Create(&rule, nil)
		must(a.t, err)
	}
}

// loginByBrowser runs "login", and plays the browser.
func (a *agent) loginByBrowser(provider *logintest.Provider) (token api.ACLToken) {
	var printed bytes.Buffer
	login := a.command("", "login", "-token", "stale", "-oidc-callback-addr", "127.0.0.1:0", "-json")
	login.Stdout = &printed
	said, err := login.StderrPipe()
	must(a.t, err)
	must(a.t, login.Start())
	defer func() { _ = login.Process.Kill() }() // fails only if it has ended
	var last string
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if last = strings.TrimSpace(lines.Text()); strings.HasPrefix(last, provider.URL) {
			page, err := http.Get(provider.Visit(last).String())
			must(a.t, err)
			must(a.t, page.Body.Close())
		}
	}
	if err := login.Wait(); err != nil {
		a.t.Fatalf("%v: %s", err, last)
	}
	must(a.t, json.Unmarshal(printed.Bytes(), &token))
	return token
}

func TestLoginByJWT(t *testing.T) {
	t.Parallel()
	a, provider := startAgent(t, loneServer+aclsOn), logintest.Start(t)
	a.trust(provider, "JWT", "local")
	for _, c := range []struct {
		claims logintest.Claims
		want   string
	}{
		{logintest.Claims{"team": "web", "groups": []string{"dev"}}, "sso-web client team-web 1h0m0s false"},
		{logintest.Claims{"team": "web", "groups": []string{"dev", "root"}}, "sso-web management  1h0m0s false"},
		{logintest.Claims{"team": "db", "groups": []string{"dev"}}, "no role or policy bindings matched"},
		{logintest.Claims{"team": "web"}, "no role or policy bindings matched"},
		{logintest.Claims{"groups": "root", "aud": "other"}, "401 (unable to validate provided token"},
	} {
		const shown = "{{.Name}} {{.Type}} {{range .Roles}}{{.Name}}{{end}} {{.ExpirationTime.Sub .CreateTime}} {{.Global}}"
		output, _ := a.command(provider.Sign(c.claims)+"\r\n", "login", "-login-token", "-", "-t", shown).CombinedOutput()
		require.Contains(t, string(output), c.want)
	}
}

func TestLoginByOIDC(t *testing.T) {
	t.Parallel()
	a, provider := startAgent(t, loneServer+aclsOn), logintest.Start(t)
	provider.NeedsPKCE, provider.Claims, provider.UserInfo["team"] = true, logintest.Claims{"groups": "dev"}, "web"
	a.trust(provider, "OIDC", "local")

	// The secret that a method is read without survives its being written back.
	must(t, a.command("", "acl", "auth-method", "update", "-max-token-ttl", "2h", "sso").Run())
	token := a.loginByBrowser(provider)
	require.Equal(t, 2*time.Hour, token.ExpirationTTL)
	must(t, a.command("", "node", "status", "-token", token.SecretID).Run())
	require.Error(t, a.command("", "acl", "token", "list", "-token", token.SecretID).Run())

	// A provider can check the cluster's own signature against what it publishes.
	method, _, err := a.API.ACLAuthMethods().Get("sso", nil)
	must(t, err)
	method.Config.OIDCClientAssertion = &api.OIDCClientAssertion{KeySource: api.OIDCKeySourceNomad}
	_, _, err = a.API.ACLAuthMethods().Update(method, nil)
	must(t, err)
	provider.Assertion = func(text string) bool {
		var keys jose.JSONWebKeySet
		signed, err := jose.ParseSignedCompact(text, []jose.SignatureAlgorithm{jose.RS256})
		if err == nil {
			_, _ = a.API.Raw().Query("/.well-known/jwks.json", &keys, nil) // without keys, the next step fails
			_, err = signed.Verify(keys)
		}
		return err == nil
	}
	must(t, a.knows(a.loginByBrowser(provider).SecretID))
	require.NotContains(t, a.Log(), logintest.ClientSecret)
}
