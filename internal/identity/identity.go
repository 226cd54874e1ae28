// Package identity signs and verifies the JWTs by which tasks say who they are.
//
// Nothing about them is stored. One is signed when a node asks, and is good for
// as long as its allocation and its key are in the state.
package identity

import (
	"context"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// Algorithm is that of every signature.
const Algorithm = jose.RS256

// maxTokenBytes is far above any JWT of ours, and bounds the work that a stranger's can cause.
const maxTokenBytes = 32 << 10

// An Issuer signs for one region.
type Issuer struct {
	Keys   *keyring.Ring
	Region string
	URL    string // the iss claim, if any
	Vault  config.VaultIdentity
}

// Standard returns the registered claims of a JWT that is issued now. A ttl of 0 never expires.
func (i *Issuer) Standard(subject string, audience []string, ttl time.Duration) jwt.Claims {
	now := time.Now()
	claims := jwt.Claims{
		ID: model.NewID().String(), Issuer: i.URL, Subject: subject, Audience: audience,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now),
	}
	if ttl > 0 {
		claims.Expiry = jwt.NewNumericDate(now.Add(ttl))
	}
	return claims
}

// Key is the one that signs now.
func (i *Issuer) Key(ctx context.Context) (jose.JSONWebKey, error) {
	key, err := i.Keys.Active(ctx)
	if err != nil {
		return jose.JSONWebKey{}, err
	}
	return jose.JSONWebKey{Key: key.Signer, KeyID: key.ID.String()}, nil
}

// Sign signs any struct of claims with the active key.
func (i *Issuer) Sign(ctx context.Context, claims any) (model.Secret, error) {
	key, err := i.Key(ctx)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: Algorithm, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	return model.Secret(token), err
}

// ForServers signs what the leader logs in to Vault with. No job can get its
// subject, since a task's has five colons after the region.
func (i *Issuer) ForServers(ctx context.Context) (model.Secret, error) {
	return i.Sign(ctx, i.Standard(i.Region+":servers", i.Vault.Audience, 5*time.Minute))
}

// IsJWT tells a JWT from the secret of a stored token, which is a UUID.
func IsJWT(token model.Secret) bool { return strings.Count(string(token), ".") == 2 }

// Open checks that the ring signed a JWT for muster's own audience and that it has not expired, and fills in its claims.
func Open(state table.Reader, token model.Secret, claims any) error {
	if len(token) > maxTokenBytes {
		return model.Forbiddenf("the identity is longer than %d bytes", maxTokenBytes)
	}
	parsed, err := jwt.ParseSigned(string(token), []jose.SignatureAlgorithm{Algorithm})
	if err != nil { // its text might quote the token
		return model.Forbiddenf("the identity is not a JWT signed with %s", Algorithm)
	}
	id, _ := model.ParseID(parsed.Headers[0].KeyID) // no key has the zero ID
	key, err := keyring.PublicKey(state, id)
	var standard jwt.Claims
	switch {
	case err != nil || parsed.Claims(key, &standard, claims) != nil:
		return model.Forbiddenf("the identity was not signed by a key of this region")
	case !standard.Audience.Contains(model.OwnAudience):
		return model.Forbiddenf("the identity is not for the audience %s", model.OwnAudience)
	// Not nbf, which is the time of issue: it would only refuse a new identity on a server whose clock is behind.
	case standard.Expiry != nil && !time.Now().Before(standard.Expiry.Time()):
		return model.Forbiddenf("the identity has expired")
	}
	return nil
}
