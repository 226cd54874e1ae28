// Package variables keeps small secrets: it encrypts them on their way into the log,
// and times their locks.
package variables

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Put encrypts the items into a command and commits it. The outcome is in the command.
func Put(ctx context.Context, keys *keyring.Ring, log store.Writer, put *store.PutVariable, items model.VariableItems) error {
	if err := errors.Join(put.Key.Validate(), items.Validate()); err != nil {
		return err
	}
	plaintext, err := json.Marshal(items, model.JSON)
	if err != nil {
		return err
	}
	for {
		key, err := keys.Active(ctx)
		if err != nil {
			return err
		}
		put.KeyID, put.Ciphertext = key.ID, key.Encrypt(plaintext, put.Key.Binding())
		if _, err := log.Write(ctx, put); !errors.Is(err, store.ErrStale) { // else a rotation came first
			return err
		}
	}
}

// Items decrypts a variable of that state.
func Items(ctx context.Context, keys *keyring.Ring, state *store.Snapshot, v *model.Variable) (items model.VariableItems, _ error) {
	key, err := keys.Key(ctx, state, v.KeyID)
	if errors.Is(err, keyring.ErrLost) {
		return nil, fmt.Errorf("variable %q cannot be read until it is written again: %w", v.Path, err)
	} else if err != nil {
		return nil, err
	}
	plaintext, err := key.Decrypt(v.Ciphertext, v.Key().Binding())
	if err != nil {
		return nil, fmt.Errorf("variable %q is damaged: %w", v.Path, err)
	}
	err = json.Unmarshal(plaintext, &items, model.JSON)
	return items, err
}
