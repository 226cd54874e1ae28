// Package login finds out from an identity provider who somebody is, and from binding rules what that earns them.
// It knows nothing of tokens or the store, so either face can use it.
package login

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/muster/muster/internal/model"
)

// providerLife is how long what was learnt of a provider is kept, and so how long a key that it has withdrawn may still pass.
const providerLife = 5 * time.Minute

// A Desk takes logins for one server.
type Desk struct {
	// OwnKey returns the cluster's signing key, for client assertions.
	OwnKey func(context.Context) (jose.JSONWebKey, error)
	Logger *slog.Logger

	mu        sync.Mutex
	providers map[string]*provider // by the method's name
	sealKey   []byte
}

// provider returns the method's provider, which it asks about itself now and then.
func (d *Desk) provider(ctx context.Context, method *model.AuthMethod) (*provider, error) {
	d.mu.Lock()
	known := d.providers[method.Name]
	d.mu.Unlock()
	if known != nil && known.method.ModifyIndex == method.ModifyIndex && time.Since(known.met) < providerLife {
		return known, nil
	}
	met, err := meet(ctx, method)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.providers == nil {
		d.providers = map[string]*provider{}
	}
	d.providers[method.Name] = met
	return met, nil
}

// key returns what seals the logins that are under way.
func (d *Desk) key() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sealKey == nil {
		d.sealKey = []byte(rand.Text())
	}
	return d.sealKey
}

// Present checks a JWT, and returns who it says its bearer is.
func (d *Desk) Present(ctx context.Context, method *model.AuthMethod, jwt model.Secret) (*Identity, error) {
	if method.Type != model.JWTAuth {
		return nil, model.Invalidf("auth method %q is of type %s, which takes no login token", method.Name, method.Type)
	}
	provider, err := d.provider(ctx, method)
	if err != nil {
		return nil, err
	}
	_, claims, err := provider.verify(ctx, jwt)
	if err != nil {
		return nil, err
	}
	return d.identify(method, claims)
}

func (d *Desk) identify(method *model.AuthMethod, claims claims) (*Identity, error) {
	identity, err := mapClaims(&method.Config, claims)
	if method.Config.VerboseLogging {
		d.Logger.Info("login", "method", method.Name, "claims", claims, "mapped", identity)
	}
	return identity, err
}
