package keyring

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Provider protects the secret parts of root keys where they are stored.
type Provider struct {
	// Name is stored beside each wrapping, to say what unwraps it.
	Name string
	// Active says that it wraps keys. Otherwise it only unwraps those that it once did.
	Active bool
	Wrapper
}

// A Wrapper turns a secret into what may be stored, and back.
type Wrapper interface {
	Wrap(ctx context.Context, secret []byte) ([]byte, error)
	Unwrap(ctx context.Context, wrapped []byte) ([]byte, error)
}

// PlainName is the name of the default provider, as Nomad's configuration has it.
const PlainName = "aead"

// Plain stores a key as it is. A second key that lay beside it would protect nothing.
type Plain struct{}

// Wrap returns the secret.
func (Plain) Wrap(_ context.Context, secret []byte) ([]byte, error) { return secret, nil }

// Unwrap returns the secret.
func (Plain) Unwrap(_ context.Context, wrapped []byte) ([]byte, error) { return wrapped, nil }

// providers always has Plain among them.
type providers []Provider

// withPlain adds Plain if it is missing. It is then active only if nothing else is.
func withPlain(configured []Provider) providers {
	if providers(configured).named(PlainName) != nil {
		return configured
	}
	anyActive := slices.ContainsFunc(configured, func(p Provider) bool { return p.Active })
	return append(slices.Clip(configured), Provider{PlainName, !anyActive, Plain{}})
}

func (ps providers) named(name string) *Provider {
	if i := slices.IndexFunc(ps, func(p Provider) bool { return p.Name == name }); i >= 0 {
		return &ps[i]
	}
	return nil
}

// wrap has each active provider wrap the key.
func (ps providers) wrap(ctx context.Context, key *Key) (wrappings []model.KeyWrapping, _ error) {
	for _, p := range ps {
		if !p.Active {
			continue
		}
		data, err := p.Wrap(ctx, key.secret)
		if err != nil {
			return nil, model.Unavailablef("keyring %q cannot wrap a root key: %w", p.Name, err)
		}
		wrappings = append(wrappings, model.KeyWrapping{Provider: p.Name, Data: data})
	}
	return wrappings, nil
}

// unwrap needs only one of the key's providers to answer.
func (ps providers) unwrap(ctx context.Context, row *model.RootKey) (*Key, error) {
	var failures []error
	for _, wrapping := range row.Wrappings {
		p := ps.named(wrapping.Provider)
		if p == nil {
			continue
		}
		secret, err := p.Unwrap(ctx, wrapping.Data)
		if err == nil {
			return parseKey(row.ID, secret)
		}
		failures = append(failures, fmt.Errorf("keyring %q cannot unwrap root key %s: %w", p.Name, row.ID.Short(), err))
	}
	if failures == nil {
		return nil, ps.know(row)
	}
	return nil, model.Unavailablef("%w", errors.Join(failures...))
}

// know refuses a key that none of the providers wrapped.
func (ps providers) know(row *model.RootKey) error {
	if row.Lost() || slices.ContainsFunc(row.Wrappings, func(w model.KeyWrapping) bool { return ps.named(w.Provider) != nil }) {
		return nil
	}
	return model.Unavailablef("root key %s is wrapped by keyring %q, which this server's configuration lacks", row.ID.Short(), row.Wrappings[0].Provider)
}

// fit reports whether a key is wrapped by the active providers and no others.
func (ps providers) fit(row *model.RootKey) bool {
	return !slices.ContainsFunc(ps, func(p Provider) bool { return p.Active != wrappedBy(row, p.Name) }) &&
		!slices.ContainsFunc(row.Wrappings, func(w model.KeyWrapping) bool { return ps.named(w.Provider) == nil })
}

// exposed reports whether a key is stored plain, and should not be.
func (ps providers) exposed(row *model.RootKey) bool {
	return wrappedBy(row, PlainName) && !ps.named(PlainName).Active
}

func wrappedBy(row *model.RootKey, provider string) bool {
	return slices.ContainsFunc(row.Wrappings, func(w model.KeyWrapping) bool { return w.Provider == provider })
}

// newRow makes a key, and the row that stores it.
func (ps providers) newRow(ctx context.Context) (*Key, model.RootKey, error) {
	key, err := generateKey()
	if err != nil {
		return nil, model.RootKey{}, err
	}
	wrappings, err := ps.wrap(ctx, key)
	return key, model.RootKey{ID: key.ID, PublicKey: x509.MarshalPKCS1PublicKey(&key.Signer.PublicKey), Wrappings: wrappings}, err
}
