package keyring

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Rotation says how a new key takes over.
type Rotation struct {
	// Full moves every variable to the new key, in the background.
	Full bool
	// PublishTime, if set, is when the key becomes active. Until then only its public half is used.
	PublishTime model.Instant
}

// Rotate adds a key.
func (r *Ring) Rotate(ctx context.Context, log store.Writer, how Rotation) (*model.RootKey, error) {
	if how.Full && how.PublishTime != 0 {
		return nil, model.Invalidf("keyring cannot be prepublished and full rotated at the same time")
	}
	if _, err := r.Await(ctx); err != nil {
		return nil, err
	}
	return r.add(ctx, log, how, nil)
}

// add adds a key, provided that the active one is still that which it replaces, if that is set.
func (r *Ring) add(ctx context.Context, log store.Writer, how Rotation, replaces *model.ID) (*model.RootKey, error) {
	// Or a server that lacks its keyring block would store the next key unwrapped.
	if active := usable(r.state.Snapshot()); active != nil {
		if err := r.providers.know(active); err != nil {
			return nil, err
		}
	}
	key, row, err := r.providers.newRow(ctx)
	if err != nil {
		return nil, err
	}
	row.PublishTime = how.PublishTime
	add := &store.AddRootKey{Key: row, Full: how.Full, Replaces: replaces}
	if _, err := log.Write(ctx, add); err != nil {
		return nil, err
	}
	r.unwrapped.Store(key.ID, key)
	return add.Added, nil
}

// rekeyBatch bounds the bytes of a command that moves variables to the active key.
const rekeyBatch = 256 << 10

// rekey moves a key's variables to the active one. The key's state is all the record
// of this work, so a new leader takes it up where the last one stopped.
func (r *Ring) rekey(ctx context.Context, log store.Writer, from model.ID) error {
	state := r.state.Snapshot()
	old, errOld := r.Key(ctx, state, from)
	active, errActive := r.Active(ctx)
	if err := errors.Join(errOld, errActive); err != nil {
		return err
	}
	for store.VariablesByRootKey.First(state, from) != nil {
		batch, size := &store.RekeyVariables{KeyID: active.ID}, 0
		for v := range store.VariablesByRootKey.Of(state, from) {
			binding := v.Key().Binding()
			items, err := old.Decrypt(v.Ciphertext, binding)
			if err != nil {
				return fmt.Errorf("variable %q in namespace %q: %w", v.Path, v.Namespace, err)
			}
			batch.Variables = append(batch.Variables, store.Rekeyed{Key: v.Key(), ModifyIndex: v.ModifyIndex, Ciphertext: active.Encrypt(items, binding)})
			if size += v.Msgsize(); size > rekeyBatch {
				break
			}
		}
		if _, err := log.Write(ctx, batch); err != nil {
			return err
		}
		state = r.state.Snapshot()
	}
	return nil
}
