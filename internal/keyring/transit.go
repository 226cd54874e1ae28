package keyring

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/vault"
)

// transitTimeout bounds a call to Vault, which a request may be waiting for.
const transitTimeout = 10 * time.Second

// Transit wraps keys with Vault's transit engine.
type Transit struct {
	config config.Keyring
	client *api.Client
}

// NewTransit calls nobody yet. What the block leaves out comes from Vault's usual environment variables.
func NewTransit(block config.Keyring) (*Transit, error) {
	settings := api.DefaultConfig()
	if settings.Error != nil {
		return nil, settings.Error
	}
	settings.Address = cmp.Or(block.Address, settings.Address)
	settings.Timeout, settings.MaxRetries = transitTimeout, 0 // the ring does the retrying
	if err := vault.ConfigureTLS(settings, api.TLSConfig{
		CACert: block.CACert, ClientCert: block.ClientCert, ClientKey: block.ClientKey,
		TLSServerName: block.TLSServerName, Insecure: block.TLSSkipVerify,
	}); err != nil {
		return nil, err
	}
	client, err := api.NewClient(settings)
	if err != nil {
		return nil, err
	}
	client.SetToken(cmp.Or(string(block.Token), client.Token()))
	if block.Namespace != "" {
		client.SetNamespace(block.Namespace)
	}
	return &Transit{block, client}, nil
}

// Wrap has Vault encrypt a secret.
func (t *Transit) Wrap(ctx context.Context, secret []byte) ([]byte, error) {
	ciphertext, err := t.call(ctx, "encrypt", "plaintext", base64.StdEncoding.EncodeToString(secret), "ciphertext")
	return []byte(ciphertext), err
}

// Unwrap has Vault decrypt it.
func (t *Transit) Unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	plaintext, err := t.call(ctx, "decrypt", "ciphertext", string(wrapped), "plaintext")
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(plaintext)
}

// call sends one field to an operation of the engine, and returns one field of its answer.
func (t *Transit) call(ctx context.Context, operation, field, value, answer string) (string, error) {
	reply, err := t.client.Logical().WriteWithContext(ctx, path.Join(t.config.MountPath, operation, t.config.KeyName), map[string]any{field: value})
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok { // whose own text takes seven lines
		return "", fmt.Errorf("%s answered %d %q", refusal.URL, refusal.StatusCode, refusal.Errors)
	} else if err != nil {
		return "", err
	}
	if reply != nil {
		if text, ok := reply.Data[answer].(string); ok {
			return text, nil
		}
	}
	return "", fmt.Errorf("%s is not a transit engine: its answer has no %s", t.config.MountPath, answer)
}

// Renew keeps the token alive until the context ends, if it is one that can be renewed.
func (t *Transit) Renew(ctx context.Context, logger *slog.Logger) {
	pace := backoff{logger: logger.With("keyring", t.config.ID()), failing: "cannot renew the Vault token", recovered: "renewed the Vault token"}
	for !t.config.DisableRenewal {
		lasts, err := t.renew(ctx)
		wait := lasts / 2
		if again := pace.after(ctx, err); again != 0 {
			wait = time.Until(again.Time())
		} else if lasts == 0 {
			return
		}
		if !retry.Sleep(ctx, wait) {
			return
		}
	}
}

// renew returns how long the token now lasts, or 0 if it cannot be renewed.
func (t *Transit) renew(ctx context.Context) (time.Duration, error) {
	tokens := t.client.Auth().Token()
	token, err := tokens.LookupSelfWithContext(ctx)
	if err != nil {
		return 0, err
	}
	if renewable, err := token.TokenIsRenewable(); !renewable {
		return 0, err
	}
	if token, err = tokens.RenewSelfWithContext(ctx, 0); err != nil {
		return 0, err
	}
	return token.TokenTTL()
}
