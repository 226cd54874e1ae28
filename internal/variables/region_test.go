// Package variables_test runs variables and the keyring on a real store, by a simulated clock.
package variables_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/variables"
)

const day = 24 * time.Hour

// A region is a store with a leader, and a log that commits at once.
type region struct {
	*store.Store
	t      *testing.T
	keys   *keyring.Ring
	leases variables.Leases
	depose func()

	writing sync.Mutex
	// before, if set, sees each command first, and may refuse it.
	before func(store.Command) error
}

func inRegion(t *testing.T, test func(*testing.T, *region)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &region{Store: store.New(), t: t, depose: func() {}}
		defer func() { r.depose() }()
		r.do(&store.Found{Scheduler: model.DefaultSchedulerConfig()})
		r.elect()
		test(t, r)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *region) Write(_ context.Context, command store.Command) (uint64, error) {
	if r.before != nil {
		if err := r.before(command); err != nil {
			return 0, err
		}
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	index := r.Snapshot().Index + 1
	return index, r.Apply(store.Logged{Entry: store.NewEntry(command), Index: index})[0]
}

func (r *region) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *region) do(command store.Command) {
	r.t.Helper()
	_, err := r.Write(r.t.Context(), command)
	r.must(err)
	synctest.Wait()
}

// elect starts a term on a server that knows only a saved copy of the state.
func (r *region) elect() {
	r.depose()
	var saved bytes.Buffer
	r.must(store.Save(r.Snapshot(), &saved))
	r.Store, r.before = store.New(), nil
	r.must(r.Load(&saved))
	r.keys = keyring.New(r.Store, nil, slog.New(slog.DiscardHandler))

	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		_ = r.keys.Keep(ctx, r, keyring.Schedule{Rotation: 30 * day, GCThreshold: time.Hour, GCInterval: time.Hour})
	})
	running.Go(func() {
		if err := r.leases.Expire(ctx, r.Store, r); err != nil {
			r.t.Error(err)
		}
	})
	r.depose = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func at(path string) model.VariableKey {
	return model.VariableKey{Namespace: model.DefaultNamespace, Path: path}
}

func (r *region) put(put store.PutVariable, value string) store.VariableOutcome {
	r.t.Helper()
	r.must(variables.Put(r.t.Context(), r.keys, r, &put, model.VariableItems{"k": value}))
	synctest.Wait()
	return put.Outcome
}

func (r *region) read(key model.VariableKey) (model.VariableItems, error) {
	return variables.Items(r.t.Context(), r.keys, r.Snapshot(), store.Variables.Get(r.Snapshot(), key))
}

func (r *region) expect(path, value string) {
	r.t.Helper()
	items, err := r.read(at(path))
	if r.must(err); !maps.Equal(items, model.VariableItems{"k": value}) {
		r.t.Fatalf("%s holds %.40q, want %.40q", path, items, value)
	}
}

func (r *region) rotate(how keyring.Rotation) *model.RootKey {
	r.t.Helper()
	key, err := r.keys.Rotate(r.t.Context(), r, how)
	r.must(err)
	synctest.Wait()
	return key
}

// expectKeys checks the states of the keys, oldest first.
func (r *region) expectKeys(want ...model.KeyState) {
	r.t.Helper()
	var states []model.KeyState
	for _, key := range slices.SortedFunc(store.RootKeys.All(r.Snapshot()), func(a, b *model.RootKey) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) }) {
		states = append(states, key.State)
	}
	if !slices.Equal(states, want) {
		r.t.Fatalf("the keys are %v, want %v", states, want)
	}
}
