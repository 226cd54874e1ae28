// Package keyring holds the root keys, which encrypt variables and sign identities.
//
// The keys are in the log, so that a snapshot is all that a restore needs. A provider
// may wrap them there. Each server unwraps every key once, and keeps it in memory.
package keyring

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// firstKeyPatience is how long a request waits for the leader to make a key.
const firstKeyPatience = 15 * time.Second

// A Ring is one server's use of the root keys.
type Ring struct {
	state     *store.Store
	providers providers
	logger    *slog.Logger

	unwrapped sync.Map              // a *Key by its model.ID
	trouble   atomic.Pointer[error] // why this server, as the leader, has made no key
}

// New returns the ring of a store. With no active provider, keys are stored as they are.
func New(state *store.Store, configured []Provider, logger *slog.Logger) *Ring {
	return &Ring{state: state, providers: withPlain(configured), logger: logger}
}

// Active returns the key that encrypts and signs. In a new cluster it waits for the first.
func (r *Ring) Active(ctx context.Context) (*Key, error) {
	row, err := r.Await(ctx)
	if err != nil {
		return nil, err
	}
	return r.open(ctx, row)
}

// Await waits until the keyring has an active key, and returns its row.
func (r *Ring) Await(ctx context.Context) (*model.RootKey, error) {
	if row := usable(r.state.Snapshot()); row != nil {
		return row, nil
	}
	if r.trouble.Load() == nil {
		ctx, cancel := context.WithTimeout(ctx, firstKeyPatience)
		defer cancel()
		for seen := uint64(0); ctx.Err() == nil; {
			seen = r.awaitChange(ctx, seen, 0)
			if row := usable(r.state.Snapshot()); row != nil {
				return row, nil
			}
		}
	}
	if trouble := r.trouble.Load(); trouble != nil {
		return nil, model.Unavailablef("the keyring has no key yet: %w", *trouble)
	}
	return nil, model.Unavailablef("the keyring has no key yet; the leader's log says why")
}

// usable returns the active key, unless there is none or it is lost.
func usable(r table.Reader) *model.RootKey {
	if row := store.RootKeyIn(r, model.KeyActive); row != nil && !row.Lost() {
		return row
	}
	return nil
}

// ErrLost says that a root key can never be used again.
var ErrLost = errors.New("is gone: it was removed by force, or left out of a redacted snapshot")

// Key returns any key of the ring, to decrypt with.
func (r *Ring) Key(ctx context.Context, state *store.Snapshot, id model.ID) (*Key, error) {
	row := store.RootKeys.Get(state.Unwatched(), id)
	if row == nil || row.Lost() {
		return nil, model.Conflictf("root key %s %w", id.Short(), ErrLost)
	}
	return r.open(ctx, row)
}

func (r *Ring) open(ctx context.Context, row *model.RootKey) (*Key, error) {
	if key, ok := r.unwrapped.Load(row.ID); ok {
		return key.(*Key), nil
	}
	key, err := r.providers.unwrap(ctx, row)
	if err == nil {
		r.unwrapped.Store(row.ID, key)
	}
	return key, err
}

// Run unwraps each key as it appears, so that a provider's later outage goes unnoticed,
// and forgets each that leaves. It returns when the context ends.
func (r *Ring) Run(ctx context.Context) {
	retry := backoff{logger: r.logger, failing: "variables and identities wait for the keyring", recovered: "the keyring is unwrapped"}
	for seen := r.awaitChange(ctx, 0, 0); ctx.Err() == nil; {
		state := r.state.Snapshot()
		r.unwrapped.Range(func(id, _ any) bool {
			if row := store.RootKeys.Get(state, id.(model.ID)); row == nil || row.Lost() {
				r.unwrapped.Delete(id)
			}
			return true
		})
		var failures []error
		for row := range store.RootKeys.All(state) {
			if !row.Lost() {
				_, err := r.open(ctx, row)
				failures = append(failures, err)
			}
		}
		seen = r.awaitChange(ctx, seen, retry.after(ctx, errors.Join(failures...)))
	}
}

// awaitChange waits until the keyring is newer than an index, or until a time if that is not 0.
// It returns the keyring's index.
func (r *Ring) awaitChange(ctx context.Context, seen uint64, until model.Instant) uint64 {
	if until != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, until.Time())
		defer cancel()
	}
	index, _ := r.state.Query(ctx, seen, func(s *store.Snapshot) error { store.RootKeys.Watch(s, nil); return nil })
	return max(index, 1)
}
