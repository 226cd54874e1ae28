package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // the x5t header is defined as a SHA-1 sum, and only names a key
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// Where the key of a client assertion comes from.
const (
	fromCluster      = "nomad"
	fromClientSecret = "client_secret"
	fromPrivateKey   = "private_key"
)

const assertionLife = 5 * time.Minute

// assert has the flow prove itself by a client assertion in place of the secret, if the method asks for that.
func (d *Desk) assert(ctx context.Context, c *model.AuthConfig, flow *oauth2.Config) (_ []oauth2.AuthCodeOption, err error) {
	if c.OIDCClientAssertion == nil {
		return nil, nil
	}
	var own jose.JSONWebKey
	if c.OIDCClientAssertion.KeySource == fromCluster {
		if own, err = d.OwnKey(ctx); err != nil {
			return nil, err
		}
	}
	assertion, err := signAssertion(c, own)
	if err != nil {
		return nil, fmt.Errorf("cannot sign the client assertion: %w", err)
	}
	flow.ClientSecret, flow.Endpoint.AuthStyle = "", oauth2.AuthStyleInParams
	return []oauth2.AuthCodeOption{
		oauth2.SetAuthURLParam("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
		oauth2.SetAuthURLParam("client_assertion", assertion),
	}, nil
}

// checkAssertion signs one, where that needs no key of the cluster's.
func checkAssertion(c *model.AuthConfig) (err error) {
	a := c.OIDCClientAssertion
	for name := range a.ExtraHeaders {
		if slices.Contains([]string{"alg", "typ", "kid", "x5t", "x5t#S256"}, name) {
			return fmt.Errorf("OIDCClientAssertion: ExtraHeaders cannot set %q", name)
		}
	}
	if a.KeySource != fromCluster {
		_, err = signAssertion(c, jose.JSONWebKey{})
	} else if cmp.Or(a.KeyAlgorithm, "RS256") != "RS256" {
		err = errors.New("the cluster's own key signs with RS256 only")
	}
	if err != nil {
		return fmt.Errorf("OIDCClientAssertion: %w", err)
	}
	return nil
}

func signAssertion(c *model.AuthConfig, own jose.JSONWebKey) (_ string, err error) {
	a, options := c.OIDCClientAssertion, new(jose.SignerOptions).WithType("JWT")
	for name, value := range a.ExtraHeaders {
		options.WithHeader(jose.HeaderKey(name), value)
	}
	key := jose.SigningKey{Algorithm: jose.RS256, Key: own}
	switch a.KeySource {
	case fromCluster:
	case fromClientSecret:
		if len(c.OIDCClientSecret) < sha256.Size {
			return "", fmt.Errorf("signing with OIDCClientSecret needs one of at least %d bytes", sha256.Size)
		}
		key = jose.SigningKey{Algorithm: jose.HS256, Key: []byte(c.OIDCClientSecret)}
	case fromPrivateKey:
		if key.Key, err = privateKey(a.PrivateKey, options); err != nil {
			return "", err
		}
	default:
		return "", fmt.Errorf("KeySource is %q, and not %s, %s or %s", a.KeySource, fromCluster, fromClientSecret, fromPrivateKey)
	}
	key.Algorithm = cmp.Or(jose.SignatureAlgorithm(a.KeyAlgorithm), key.Algorithm)
	signer, err := jose.NewSigner(key, options)
	if err != nil {
		return "", fmt.Errorf("the key cannot sign with %s: %w", key.Algorithm, err)
	}
	now, audience := time.Now(), a.Audience
	if len(audience) == 0 {
		audience = []string{c.OIDCDiscoveryURL}
	}
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: c.OIDCClientID, Subject: c.OIDCClientID, Audience: audience, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now.Add(-time.Second)), Expiry: jwt.NewNumericDate(now.Add(assertionLife)),
	}).Serialize()
}

// privateKey reads an operator's key, and adds the header by which the provider will know it.
func privateKey(k *model.AssertionKey, options *jose.SignerOptions) (any, error) {
	if k == nil {
		return nil, errors.New("PrivateKey is missing")
	}
	header, id, err := keyID(k)
	if err != nil {
		return nil, err
	}
	options.WithHeader(jose.HeaderKey(header), id)
	switch block, err := readPEM("PemKey", "PRIVATE KEY", string(k.PemKey), k.PemKeyFile); {
	case err != nil:
		return nil, err
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	default:
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	}
}

func keyID(k *model.AssertionKey) (header, id string, err error) {
	switch {
	case count(k.KeyID != "", k.PemCert != "", k.PemCertFile != "") != 1:
		return "", "", errors.New("PrivateKey needs exactly one of KeyID, PemCert and PemCertFile")
	case k.KeyID != "":
		return cmp.Or(k.KeyIDHeader, "kid"), k.KeyID, nil
	}
	certificate, err := readPEM("PemCert", "CERTIFICATE", k.PemCert, k.PemCertFile)
	if err != nil {
		return "", "", err
	}
	switch header = cmp.Or(k.KeyIDHeader, "x5t#S256"); header {
	case "x5t#S256":
		sum := sha256.Sum256(certificate.Bytes)
		return header, base64.RawURLEncoding.EncodeToString(sum[:]), nil
	case "x5t":
		sum := sha1.Sum(certificate.Bytes) //nolint:gosec // as above
		return header, base64.RawURLEncoding.EncodeToString(sum[:]), nil
	}
	return "", "", fmt.Errorf("with a certificate, KeyIDHeader is x5t or x5t#S256, and not %q", header)
}

// readPEM returns the first block of a kind, since a file may hold a key, its parameters and its certificates.
func readPEM(name, kind, text, path string) (_ *pem.Block, err error) {
	if (text == "") == (path == "") {
		return nil, fmt.Errorf("PrivateKey needs exactly one of %s and %[1]sFile", name)
	}
	data := []byte(text)
	if path != "" {
		if data, err = textfile.Read(path, 1<<20); err != nil {
			return nil, fmt.Errorf("%sFile: %w", name, err)
		}
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			return block, nil
		}
	}
	return nil, fmt.Errorf("%s holds no %s in PEM form", name, strings.ToLower(kind))
}
