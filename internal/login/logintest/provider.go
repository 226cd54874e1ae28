// Package logintest serves an OIDC provider on loopback, for tests.
package logintest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// What the provider knows its one client by.
const (
	ClientID     = "muster"
	ClientSecret = "the-secret-of-the-one-client-of-the-provider"
)

// Claims are those of a JWT. One that is nil is left out.
type Claims = map[string]any

// A Provider signs in whoever visits it, at once. Set its fields before the first visit.
type Provider struct {
	URL, CA  string
	Key      *ecdsa.PrivateKey
	Claims   Claims // added to each ID token
	UserInfo Claims
	// Assertion, if set, judges a client assertion, which is then asked for in place of the secret.
	Assertion func(jwt string) bool
	NeedsPKCE bool

	t      *testing.T
	visits sync.Map // the parameters of each, by its unused code
}

// Start serves a provider over HTTPS until the test ends.
func Start(t *testing.T) *Provider {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	p := &Provider{Key: key, t: t, UserInfo: Claims{"sub": "subject"}}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, Claims{
			"issuer": p.URL, "jwks_uri": p.URL + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"},
			"authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "userinfo_endpoint": p.URL + "/user",
		})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: "ES256", Use: "sig"}}})
	})
	mux.HandleFunc("/user", func(w http.ResponseWriter, _ *http.Request) { reply(w, p.UserInfo) })
	mux.HandleFunc("/token", p.exchange)
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, p.Visit(r.URL.String()).String(), http.StatusFound)
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	p.URL, p.CA = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return p
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client will notice
}

// Sign returns a JWT for the client that is good for an hour, but for what the claims say.
func (p *Provider) Sign(claims Claims) string {
	all := Claims{"iss": p.URL, "aud": ClientID, "sub": "subject", "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.Key}, nil)
	if err != nil {
		p.t.Error(err)
		return ""
	}
	text, err := jwt.Signed(signer).Claims(all).Serialize()
	if err != nil {
		p.t.Error(err)
	}
	return text
}

// Visit plays the user at the provider, and returns where the browser is sent back to.
func (p *Provider) Visit(authURL string) *url.URL {
	there, err := url.Parse(authURL)
	if err != nil {
		p.t.Fatal(err)
	}
	asked, code := there.Query(), rand.Text()
	back, err := url.Parse(asked.Get("redirect_uri"))
	if err != nil {
		p.t.Fatal(err)
	}
	p.visits.Store(code, asked)
	back.RawQuery = url.Values{"code": {code}, "state": {asked.Get("state")}, "iss": {p.URL}}.Encode()
	return back
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	_, secret, _ := r.BasicAuth()
	known := secret == ClientSecret
	if p.Assertion != nil {
		known = secret+r.FormValue("client_secret") == "" && p.Assertion(r.FormValue("client_assertion"))
	}
	visit, _ := p.visits.LoadAndDelete(r.FormValue("code"))
	asked, _ := visit.(url.Values)
	if !known || asked == nil || asked.Get("redirect_uri") != r.FormValue("redirect_uri") ||
		p.NeedsPKCE && asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	claims := Claims{"nonce": asked.Get("nonce")}
	maps.Copy(claims, p.Claims)
	reply(w, Claims{"access_token": "access", "token_type": "Bearer", "id_token": p.Sign(claims)})
}
