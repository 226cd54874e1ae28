package login

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/muster/muster/internal/model"
)

const (
	callTimeout = 15 * time.Second
	maxJWT      = 64 << 10
	defaultSkew = time.Minute
	// undatedLife is how long after its issue a JWT with no expiry is good.
	undatedLife = 150 * time.Second
)

var signingAlgs = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// Check refuses a method whose configuration could never work. It calls no one.
func Check(method *model.AuthMethod) error {
	c := &method.Config
	_, errKeys := publicKeys(c.JWTValidationPubKeys)
	_, errCA := httpClient(c)
	problems := []error{errKeys, errCA, checkURL("JWKSURL", c.JWKSURL), checkURL("OIDCDiscoveryURL", c.OIDCDiscoveryURL), CheckTemplate(method.TokenNameFormat)}
	for _, alg := range c.SigningAlgs {
		if !slices.Contains(signingAlgs, alg) {
			problems = append(problems, fmt.Errorf("SigningAlgs has %q, which is not one of %v", alg, signingAlgs))
		}
	}
	switch sources := count(len(c.JWTValidationPubKeys) > 0, c.JWKSURL != "", c.OIDCDiscoveryURL != ""); {
	case method.Type == model.JWTAuth && sources != 1:
		problems = append(problems, errors.New("a JWT method needs exactly one of JWTValidationPubKeys, JWKSURL and OIDCDiscoveryURL"))
	case method.Type == model.JWTAuth:
	case c.OIDCDiscoveryURL == "" || c.OIDCClientID == "":
		problems = append(problems, errors.New("an OIDC method needs OIDCDiscoveryURL and OIDCClientID"))
	case sources > 1:
		problems = append(problems, errors.New("an OIDC method finds its keys by discovery, and takes neither JWTValidationPubKeys nor JWKSURL"))
	case c.OIDCClientAssertion != nil:
		problems = append(problems, checkAssertion(c))
	}
	if err := errors.Join(problems...); err != nil {
		return model.Invalidf("invalid config: %w", err)
	}
	return nil
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func checkURL(name, text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s is not an http or https URL", name)
	}
	return nil
}

func publicKeys(texts []string) (keys []crypto.PublicKey, err error) {
	for i, text := range texts {
		key, err := publicKey(text)
		if err != nil {
			return nil, fmt.Errorf("JWTValidationPubKeys[%d]: %w", i, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func publicKey(text string) (crypto.PublicKey, error) {
	switch block, _ := pem.Decode([]byte(text)); {
	case block == nil:
		return nil, errors.New("it is not in PEM form")
	case block.Type == "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	case block.Type == "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case block.Type == "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	default:
		return nil, fmt.Errorf("it is a %s, and not a public key or a certificate", block.Type)
	}
}

// httpClient trusts the method's authorities if it names any, and else the system's.
func httpClient(c *model.AuthConfig) (*http.Client, error) {
	name, authorities := "DiscoveryCaPem", c.DiscoveryCaPem
	if c.JWKSURL != "" {
		name, authorities = "JWKSCACert", []string{c.JWKSCACert}
	}
	var roots *x509.CertPool
	for _, text := range authorities {
		if text == "" {
			continue
		}
		if roots = cmp.Or(roots, x509.NewCertPool()); !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", name)
		}
	}
	return &http.Client{Timeout: callTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute,
	}}, nil
}

// A provider is whoever signs for an auth method.
type provider struct {
	method     *model.AuthMethod
	met        time.Time
	client     *http.Client
	verifier   *oidc.IDTokenVerifier
	discovered *oidc.Provider // nil if the method gives the keys, or where they are
}

func meet(ctx context.Context, method *model.AuthMethod) (*provider, error) {
	c := &method.Config
	client, errClient := httpClient(c)
	keys, errKeys := publicKeys(c.JWTValidationPubKeys)
	if err := errors.Join(errClient, errKeys); err != nil {
		return nil, err
	}
	p := &provider{method: method, met: time.Now(), client: client}
	// The library has no leeways and takes one issuer, so checkClaims does the rest.
	checks := &oidc.Config{
		ClientID: c.OIDCClientID, SkipClientIDCheck: method.Type == model.JWTAuth, SupportedSigningAlgs: c.SigningAlgs, SkipExpiryCheck: true,
		SkipIssuerCheck: method.Type == model.JWTAuth && (c.OIDCDiscoveryURL == "" || len(c.BoundIssuer) > 0),
	}
	switch {
	case c.OIDCDiscoveryURL != "":
		var err error
		if p.discovered, err = oidc.NewProvider(p.calling(ctx), c.OIDCDiscoveryURL); err != nil {
			return nil, model.Unavailablef("cannot learn about the provider of auth method %q: %w", method.Name, err)
		}
		p.verifier = p.discovered.Verifier(checks)
	case c.JWKSURL != "":
		p.verifier = oidc.NewVerifier("", oidc.NewRemoteKeySet(p.calling(context.WithoutCancel(ctx)), c.JWKSURL), checks)
	default:
		p.verifier = oidc.NewVerifier("", &oidc.StaticKeySet{PublicKeys: keys}, checks)
	}
	return p, nil
}

// calling has the libraries use the provider's client.
func (p *provider) calling(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, p.client)
}

func (p *provider) verify(ctx context.Context, text model.Secret) (*oidc.IDToken, claims, error) {
	if len(text) > maxJWT {
		return nil, nil, model.Invalidf("the token is longer than the limit of %d KiB", maxJWT>>10)
	}
	var registered jwt.Claims
	var all claims
	token, err := p.verifier.Verify(ctx, string(text))
	if err == nil {
		err = cmp.Or(token.Claims(&registered), token.Claims(&all), checkClaims(&p.method.Config, &registered, time.Now()))
	}
	if err != nil {
		return nil, nil, model.Forbiddenf("unable to validate provided token: %w", err)
	}
	return token, all, nil
}

func checkClaims(c *model.AuthConfig, claims *jwt.Claims, now time.Time) error {
	leeway := func(d model.TextDuration) time.Duration { return max(0, time.Duration(d)) }
	skew := leeway(cmp.Or(c.ClockSkewLeeway, model.TextDuration(defaultSkew)))
	start, end := cmp.Or(claims.NotBefore, claims.IssuedAt).Time(), claims.Expiry.Time()
	if claims.Expiry == nil {
		end = start.Add(undatedLife)
	}
	switch {
	case claims.Expiry == nil && start.IsZero():
		return errors.New("it has none of the claims exp, nbf and iat")
	case now.After(end.Add(skew + leeway(c.ExpirationLeeway))):
		return fmt.Errorf("it expired at %s", end.UTC().Format(time.RFC3339))
	case now.Before(start.Add(-skew - leeway(c.NotBeforeLeeway))):
		return fmt.Errorf("it is not good before %s", start.UTC().Format(time.RFC3339))
	case len(c.BoundIssuer) > 0 && !slices.Contains(c.BoundIssuer, claims.Issuer):
		return fmt.Errorf("its issuer %q is not in BoundIssuer", claims.Issuer)
	case len(c.BoundAudiences) > 0 && !slices.ContainsFunc(c.BoundAudiences, claims.Audience.Contains):
		return fmt.Errorf("none of its audiences %q is in BoundAudiences", claims.Audience)
	}
	return nil
}
