package keyring

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Schedule says when keys come and go.
type Schedule struct {
	// Rotation is how long a key is active. Its successor is published halfway through.
	Rotation time.Duration
	// GCThreshold is how long a key is kept after that at least, and GCInterval how often that is checked.
	GCThreshold, GCInterval time.Duration
}

// Keep is the leader's work on the keyring. It returns when the context ends: a provider's
// outage is no reason to give up leading, and a failed log ends the term by itself.
func (r *Ring) Keep(ctx context.Context, log store.Writer, schedule Schedule) error {
	defer r.trouble.Store(nil)
	retry := backoff{logger: r.logger, failing: "cannot keep up the keyring", recovered: "the keyring is kept up again"}
	for seen := r.awaitChange(ctx, 0, 0); ctx.Err() == nil; {
		u := &upkeep{Ring: r, log: log, Schedule: schedule, now: model.Now()}
		u.next = u.now.Add(schedule.GCInterval)
		var failures []error
		for _, chore := range []func(context.Context) error{u.succeed, u.rewrap, u.rekeyAll, u.collect} {
			// A chore that was overtaken runs again, since the keyring has changed.
			if err := chore(ctx); !errors.Is(err, store.ErrStale) {
				failures = append(failures, err)
			}
		}
		if again := retry.after(ctx, errors.Join(failures...)); again != 0 {
			u.next = again
		}
		seen = r.awaitChange(ctx, seen, u.next)
	}
	return nil
}

// An upkeep is one round of the leader's chores.
type upkeep struct {
	*Ring
	Schedule
	log       store.Writer
	now, next model.Instant
}

// due reports whether a time has come, and if not has the next round start by then.
func (u *upkeep) due(at model.Instant) bool {
	if at > u.now {
		u.next = min(u.next, at)
	}
	return at <= u.now
}

// succeed sees to it that there is an active key, and in time a next one.
func (u *upkeep) succeed(ctx context.Context) (err error) {
	state := u.state.Snapshot()
	active, waiting := store.RootKeyIn(state, model.KeyActive), store.RootKeyIn(state, model.KeyPrepublished)
	switch {
	case active == nil || active.Lost():
		var replaces model.ID
		if active != nil {
			replaces = active.ID
		}
		if _, err = u.add(ctx, u.log, Rotation{}, &replaces); err != nil {
			u.trouble.Store(new(err))
		} else {
			u.trouble.Store(nil)
		}
	case u.providers.exposed(active):
		// Wrapping cannot take back what disks and backups have held, so the key is replaced.
		_, err = u.add(ctx, u.log, Rotation{Full: true}, &active.ID)
	case waiting != nil:
		if u.due(waiting.PublishTime) {
			_, err = u.log.Write(ctx, &store.ActivateRootKey{ID: waiting.ID})
		}
	case u.due(active.StateTime.Add(u.Rotation / 2)):
		_, err = u.add(ctx, u.log, Rotation{PublishTime: u.now.Add(u.Rotation / 2)}, &active.ID)
	}
	return err
}

// rewrap hands each key to the providers that are active now.
func (u *upkeep) rewrap(ctx context.Context) error {
	done := 0
	for row := range store.RootKeys.All(u.state.Snapshot()) {
		// An active key that was stored plain keeps that mark until succeed has replaced it.
		if row.Lost() || row.State == model.KeyActive && u.providers.exposed(row) || u.providers.fit(row) {
			continue
		}
		// Not from memory: only a server that is configured to unwrap a key may change its wrapping.
		key, err := u.providers.unwrap(ctx, row)
		if err != nil {
			return err
		}
		wrappings, err := u.providers.wrap(ctx, key)
		if err != nil {
			return err
		}
		if _, err := u.log.Write(ctx, &store.RewrapRootKey{ID: row.ID, Wrappings: wrappings}); err != nil {
			return err
		}
		done++
	}
	if done > 0 {
		u.logger.Info("root keys rewrapped", "count", done)
	}
	return nil
}

func (u *upkeep) rekeyAll(ctx context.Context) error {
	for row := range store.RootKeys.All(u.state.Snapshot()) {
		if row.State == model.KeyRekeying && !row.Lost() {
			if err := u.rekey(ctx, u.log, row.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// collect removes the keys that nothing needs. An inactive key never gains a use.
func (u *upkeep) collect(ctx context.Context) error {
	state := u.state.Snapshot()
	for row := range store.RootKeys.All(state) {
		if row.State != model.KeyInactive || u.now.Sub(row.StateTime) < u.GCThreshold || store.RootKeyUses(state, row) != nil {
			continue
		}
		if _, err := u.log.Write(ctx, &store.RemoveRootKey{ID: row.ID}); err != nil && !errors.Is(err, model.ErrNotFound) {
			return err
		}
	}
	return nil
}
