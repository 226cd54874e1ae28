package login

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/internal/login/logintest"
	"github.com/muster/muster/internal/model"
)

func newDesk() *Desk { return &Desk{Logger: slog.New(slog.DiscardHandler)} }

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestJWTsFromEachSourceOfKeys(t *testing.T) {
	provider, stranger := logintest.Start(t), logintest.Start(t)
	public, err := x509.MarshalPKIXPublicKey(provider.Key.Public())
	require.NoError(t, err)
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(provider.Sign(nil), ".")[1] + "."
	for source, config := range map[string]model.AuthConfig{
		"static":    {JWTValidationPubKeys: []string{asPEM("PUBLIC KEY", public)}, BoundIssuer: []string{"another", provider.URL}},
		"jwks":      {JWKSURL: provider.URL + "/keys", JWKSCACert: provider.CA, BoundIssuer: []string{provider.URL}},
		"discovery": {OIDCDiscoveryURL: provider.URL, DiscoveryCaPem: []string{provider.CA}},
	} {
		config.SigningAlgs, config.BoundAudiences = []string{"ES256"}, []string{"another", logintest.ClientID}
		config.ExpirationLeeway = model.TextDuration(10 * time.Minute)
		method, desk := &model.AuthMethod{Type: model.JWTAuth, Config: config}, newDesk()
		require.NoError(t, Check(method))
		for token, refusal := range map[string]string{
			provider.Sign(nil): "",
			provider.Sign(logintest.Claims{"exp": in(-5 * time.Minute)}):       "",
			provider.Sign(logintest.Claims{"nbf": in(30 * time.Second)}):       "",
			provider.Sign(logintest.Claims{"exp": nil}):                        "",
			provider.Sign(logintest.Claims{"exp": in(-time.Hour)}):             "expired",
			provider.Sign(logintest.Claims{"exp": nil, "iat": in(-time.Hour)}): "expired",
			provider.Sign(logintest.Claims{"exp": nil, "iat": nil}):            "none of the claims",
			provider.Sign(logintest.Claims{"nbf": in(time.Hour)}):              "not good before",
			provider.Sign(logintest.Claims{"aud": "other"}):                    "BoundAudiences",
			provider.Sign(logintest.Claims{"aud": nil}):                        "BoundAudiences",
			provider.Sign(logintest.Claims{"iss": "other"}):                    `"other"`,
			stranger.Sign(logintest.Claims{"iss": provider.URL}):               "signature",
			unsigned:                      "malformed",
			strings.Repeat("a", maxJWT+1): "limit",
		} {
			if _, err := desk.Present(t.Context(), method, model.Secret(token)); refusal == "" {
				require.NoError(t, err, source)
			} else {
				require.ErrorContains(t, err, refusal, source)
				require.NotContains(t, err.Error(), token)
			}
		}
	}
}

func TestOIDC(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	type story struct {
		*logintest.Provider
		*model.AuthConfig
		alter func(*Return)
	}
	asserting := func(assertion model.ClientAssertion, verifyWith any, keyID string) func(*story) {
		return func(s *story) {
			s.OIDCClientAssertion = &assertion
			s.Assertion = func(text string) bool {
				var claims jwt.Claims
				token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.RS256, jose.HS256})
				return err == nil && token.Claims(verifyWith, &claims) == nil && token.Headers[0].KeyID == keyID &&
					claims.Validate(jwt.Expected{Issuer: logintest.ClientID, Subject: logintest.ClientID, AnyAudience: []string{s.URL}}) == nil
			}
		}
	}
	private := &model.AssertionKey{PemKey: model.Redacted(asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))), KeyID: "mine"}
	for name, c := range map[string]struct {
		arrange       func(*story)
		team, refusal string
	}{
		"plain":              {arrange: func(*story) {}, team: "web"},
		"no user info":       {arrange: func(s *story) { s.OIDCDisableUserInfo = true }},
		"signed claims win":  {arrange: func(s *story) { s.Claims = logintest.Claims{"team": "db"} }, team: "db"},
		"PKCE":               {arrange: func(s *story) { s.NeedsPKCE, s.OIDCEnablePKCE = true, true }, team: "web"},
		"cluster's key":      {arrange: asserting(model.ClientAssertion{KeySource: "nomad"}, key.Public(), "own"), team: "web"},
		"private key":        {arrange: asserting(model.ClientAssertion{KeySource: "private_key", PrivateKey: private}, key.Public(), "mine"), team: "web"},
		"secret as key":      {arrange: asserting(model.ClientAssertion{KeySource: "client_secret"}, []byte(logintest.ClientSecret), ""), team: "web"},
		"PKCE left off":      {arrange: func(s *story) { s.NeedsPKCE = true }, refusal: "invalid_grant"},
		"another's token":    {arrange: func(s *story) { s.Claims = logintest.Claims{"nonce": "x"} }, refusal: "another login"},
		"another's audience": {arrange: func(s *story) { s.Claims = logintest.Claims{"aud": "x"} }, refusal: "audience"},
		"another's info":     {arrange: func(s *story) { s.UserInfo["sub"] = "x" }, refusal: "somebody else"},
		"another client":     {arrange: func(s *story) { s.alter = func(r *Return) { r.ClientNonce = "x" } }, refusal: "state"},
		"a later deadline":   {arrange: func(s *story) { s.alter = func(r *Return) { r.State = "9" + r.State } }, refusal: "state"},
		"another issuer":     {arrange: func(s *story) { s.alter = func(r *Return) { r.Iss = "x" } }, refusal: "issuer"},
		"another redirect":   {arrange: func(s *story) { s.alter = func(r *Return) { r.RedirectURI += "/x" } }, refusal: "AllowedRedirectURIs"},
	} {
		t.Run(name, func(t *testing.T) {
			provider, desk := logintest.Start(t), newDesk()
			provider.UserInfo["team"] = "web"
			desk.OwnKey = func(context.Context) (jose.JSONWebKey, error) { return jose.JSONWebKey{Key: key, KeyID: "own"}, nil }
			method := &model.AuthMethod{Type: model.OIDCAuth, Config: model.AuthConfig{
				OIDCDiscoveryURL: provider.URL, DiscoveryCaPem: []string{provider.CA}, OIDCClientID: logintest.ClientID, OIDCClientSecret: logintest.ClientSecret,
				AllowedRedirectURIs: []string{"http://localhost:4649/back"}, ClaimMappings: map[string]string{"team": "team"},
			}}
			s := &story{provider, &method.Config, func(*Return) {}}
			c.arrange(s)
			require.NoError(t, Check(method))

			visit := Visit{RedirectURI: "http://localhost:5000/back", ClientNonce: "nonce"}
			there, err := desk.Begin(t.Context(), method, visit)
			require.NoError(t, err)
			answer := provider.Visit(there).Query()
			back := Return{visit, answer.Get("state"), model.Secret(answer.Get("code")), answer.Get("iss")}
			s.alter(&back)
			identity, err := desk.Complete(t.Context(), method, back)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.team, identity.Value["team"])
		})
	}
}

func TestAnAssertionsKeyAndCertificateMayShareAFile(t *testing.T) {
	key, certificate := logintest.Start(t).Key, []byte("only its digest is read")
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	// The parameters come first in what "openssl ecparam -genkey" writes.
	both := asPEM("EC PARAMETERS", []byte("curve")) + asPEM("EC PRIVATE KEY", der) + asPEM("CERTIFICATE", certificate)
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(both, "\n", "\r\n"))
	require.NoError(t, err)
	digest := sha256.Sum256(certificate)
	for _, saved := range []string{both, inUTF16} {
		path := filepath.Join(t.TempDir(), "client.pem")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := signAssertion(&model.AuthConfig{OIDCClientAssertion: &model.ClientAssertion{
			KeySource: "private_key", KeyAlgorithm: "ES256", PrivateKey: &model.AssertionKey{PemKeyFile: path, PemCertFile: path},
		}}, jose.JSONWebKey{})
		require.NoError(t, err)
		token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.ES256})
		require.NoError(t, err)
		require.NoError(t, token.Claims(key.Public()))
		require.Equal(t, base64.RawURLEncoding.EncodeToString(digest[:]), token.Headers[0].ExtraHeaders["x5t#S256"])
	}
}

func TestBindingRules(t *testing.T) {
	var all claims
	require.NoError(t, all.UnmarshalJSON([]byte(`{"id": 12345678901234567890, "org": {"team": "web"}, "groups": ["dev", "ops"], "one": "x", "odd": "${value.team}"}`)))
	method := &model.AuthMethod{Name: "sso", Config: model.AuthConfig{
		ClaimMappings:     map[string]string{"id": "id", "/org/team": "team", "/org/none": "absent", "odd": "odd"},
		ListClaimMappings: map[string]string{"groups": "groups", "one": "one", "none": "none"},
	}}
	identity, err := mapClaims(&method.Config, all)
	require.NoError(t, err)
	for _, c := range []struct{ selector, name, want string }{
		{"", "all", "all"},
		{"ops in list.groups and value.team == web", "${value.team}-${auth_method_name}", "web-sso"},
		{"x in list.one and list.none is empty", "u${ value.id }", "u12345678901234567890"},
		{"", "${value.odd}", "${value.team}"},
		{"op in list.groups", "part", ""},
		{"ops in list.unmapped", "unmapped", ""},
		{"nonsense != x", "unknown", ""},
		{`list.groups matches "ops"`, "unsuited", ""},
		{"", "team-${value.absent}", ""},
	} {
		require.NoError(t, CheckSelector(c.selector))
		require.NoError(t, CheckTemplate(c.name))
		var got string
		for _, binding := range newDesk().Bind(identity, method, []*model.BindingRule{{Selector: c.selector, BindName: c.name}}) {
			got = binding.Name
		}
		require.Equal(t, c.want, got, c.selector)
	}
	require.Error(t, CheckSelector("a in"))
	require.Error(t, CheckTemplate("${list.groups}"))
}

func TestConfigurationsThatCannotWork(t *testing.T) {
	for refusal, config := range map[string]model.AuthConfig{
		"exactly one":             {},
		"JWTValidationPubKeys[0]": {JWTValidationPubKeys: []string{"text"}},
		"JWKSURL":                 {JWKSURL: "file:///keys"},
		"JWKSCACert":              {JWKSURL: "https://127.0.0.1", JWKSCACert: "text"},
		"HS256":                   {JWKSURL: "https://127.0.0.1", SigningAlgs: []string{"HS256"}},
	} {
		require.ErrorContains(t, Check(&model.AuthMethod{Type: model.JWTAuth, Config: config}), refusal)
	}
}
