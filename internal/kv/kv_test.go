package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A world is a store whose log is applied at once, after a trip through its encoding.
type world struct {
	*store.Store
	t  require.TestingT
	mu sync.Mutex
}

func newWorld(t require.TestingT) *world {
	w := &world{Store: store.New(), t: t}
	w.do(&store.ChangeCatalog{
		Node: &model.CatalogNode{Name: "n1", Address: "10.0.0.1"}, Services: []model.CatalogService{{Name: "web"}},
		Checks: []model.CatalogCheck{{ID: "disk", Status: model.Passing}, {ID: "http", ServiceID: "web", Status: model.Passing}},
	})
	return w
}

func (w *world) commit(command store.Command) (store.Command, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	encoded, err := store.NewEntry(command).Encode()
	require.NoError(w.t, err)
	entry, err := store.Decode(encoded)
	require.NoError(w.t, err)
	return entry.Command, w.Apply(store.Logged{Entry: entry, Index: w.Snapshot().Index + 1})[0]
}

func (w *world) Write(_ context.Context, command store.Command) (uint64, error) {
	_, err := w.commit(command)
	return w.Snapshot().Index, err
}

func (w *world) do(command store.Command) store.Command {
	applied, err := w.commit(command)
	require.NoError(w.t, err)
	return applied
}

func (w *world) write(op store.KVOp) bool { return w.do(&store.WriteKV{Op: op}).(*store.WriteKV).Done }

func (w *world) session(s model.Session) *model.Session {
	s.Node = "N1"
	return &w.do(&store.CreateSession{Session: s}).(*store.CreateSession).Session
}

func (w *world) lock(key string, s *model.Session) bool {
	return w.write(store.KVOp{Verb: store.Lock, Key: key, Session: s.ID.String()})
}

func (w *world) index(read func(*store.Snapshot)) uint64 {
	index, _ := w.Query(context.Background(), 0, func(s *store.Snapshot) error { read(s); return nil })
	return index
}

// An index rises when what was read changes, and otherwise stays, unless tombstones are collected.
func TestIndexesFollowOnlyWhatWasRead(t *testing.T) {
	names := []string{"a", "a/", "a/b", "a//c", "ab", "b/a"}
	rapid.Check(t, func(t *rapid.T) {
		w, want := newWorld(t), map[string]string{}
		type reading struct {
			content string
			index   uint64
		}
		read := func(name string, prefix bool) (r reading) {
			r.index = w.index(func(s *store.Snapshot) {
				var pairs []*model.KVPair
				if prefix {
					pairs = List(s, name)
				} else if pair := Get(s, name); pair != nil {
					pairs = append(pairs, pair)
				}
				for _, pair := range pairs {
					r.content += pair.Key + "=" + string(pair.Value) + " "
				}
			})
			return r
		}
		for range 30 {
			name, prefix := rapid.SampledFrom(names).Draw(t, "read"), rapid.Bool().Draw(t, "prefix")
			before := read(name, prefix)
			op := store.KVOp{
				Verb: rapid.SampledFrom([]store.Verb{store.Set, store.Set, store.Delete, store.DeleteTree, "sweep"}).Draw(t, "verb"),
				Key:  rapid.SampledFrom(names).Draw(t, "key"), Value: []byte(rapid.StringMatching(`[xy]?`).Draw(t, "value")),
			}
			switch op.Verb {
			case store.Set:
				want[op.Key] = string(op.Value)
			case store.Delete:
				delete(want, op.Key)
			case store.DeleteTree:
				maps.DeleteFunc(want, func(key, _ string) bool { return strings.HasPrefix(key, op.Key) })
			}
			if op.Verb == "sweep" {
				w.do(&store.SweepKV{Keys: []string{op.Key}, Before: model.Now().Add(time.Hour)})
			} else {
				require.True(t, w.write(op))
			}
			after, content := read(name, prefix), ""
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if key == name || prefix && strings.HasPrefix(key, name) {
					content += key + "=" + want[key] + " "
				}
			}
			require.Equal(t, content, after.content)
			switch {
			case after.content != before.content:
				require.Greater(t, after.index, before.index)
			case op.Verb == "sweep":
				require.GreaterOrEqual(t, after.index, before.index)
			default:
				require.Equal(t, before.index, after.index)
			}
		}
	})
}

func TestAWriteWakesOnlyItsWatchers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		reads := make([]int, 3)
		for i, read := range []func(*store.Snapshot){
			func(s *store.Snapshot) { Get(s, "a/1") }, func(s *store.Snapshot) { List(s, "a/") }, func(s *store.Snapshot) { List(s, "b/") },
		} {
			go func() {
				_, _ = w.Query(t.Context(), 1, func(s *store.Snapshot) error { reads[i]++; read(s); return nil })
			}()
		}
		synctest.Wait()
		w.write(store.KVOp{Verb: store.Set, Key: "a/2"})
		w.write(store.KVOp{Verb: store.Delete, Key: "b/absent"})
		synctest.Wait()
		require.Equal(t, []int{1, 2, 1}, reads)
	})
}

func TestOldTombstonesAndDelaysAreCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		go func() { _ = Sweeper(w.Store)(t.Context(), w) }()
		holder := w.session(model.Session{Behavior: model.DeleteKeys, LockDelay: time.Second})
		require.True(t, w.lock("k", holder))
		w.do(&store.EndSessions{IDs: []model.ID{holder.ID}})
		deleted := w.Snapshot().Index

		time.Sleep(TombstoneTTL - time.Second)
		require.NotNil(t, store.Tombstones.Get(w.Snapshot(), "k"))
		time.Sleep(2 * TombstoneTTL)
		require.Nil(t, store.Tombstones.Get(w.Snapshot(), "k"))
		require.Zero(t, store.LockDelays.Len(w.Snapshot()))
		require.Equal(t, deleted, w.index(func(s *store.Snapshot) { List(s, "k") }))
	})
}

func TestKeys(t *testing.T) {
	var pairs []*model.KVPair
	for _, key := range []string{"a/", "a//x", "a/b", "a/b/c", "a/b/d", "a/bc"} {
		pairs = append(pairs, &model.KVPair{Key: key})
	}
	require.Equal(t, []string{"a/", "a//", "a/b", "a/b/", "a/bc"}, Keys(pairs, "a/", "/"))
	require.Equal(t, []string{"a/"}, Keys(pairs, "a", "/"))
	require.Len(t, Keys(pairs, "a", ""), len(pairs))
}

func TestASessionEndsInTheCommitThatFailsIt(t *testing.T) {
	node := &model.CatalogNode{Name: "n1"}
	for name, c := range map[string]struct {
		change store.Command
		ends   bool
	}{
		"a warning":           {&store.ReportChecks{Node: "n1", Checks: []model.CatalogCheck{{ID: "disk", Status: model.Warning}}}, false},
		"another check":       {&store.ReportChecks{Node: "n1", Checks: []model.CatalogCheck{{ID: "other", Status: model.Critical}}}, false},
		"a critical check":    {&store.ReportChecks{Node: "n1", Checks: []model.CatalogCheck{{ID: "disk", Status: model.Critical}}}, true},
		"a check that goes":   {&store.ChangeCatalog{Node: node, KeepNode: true, DropChecks: []string{"disk"}}, true},
		"a service that goes": {&store.ChangeCatalog{Node: node, KeepNode: true, DropServices: []string{"web"}}, true},
		"a node that goes":    {&store.DeregisterNode{Name: "n1"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			holder := w.session(model.Session{NodeChecks: []string{"disk"}, ServiceChecks: []model.SessionCheck{{ID: "http"}}})
			require.True(t, w.lock("k", holder))
			w.do(c.change)
			require.Equal(t, c.ends, store.Sessions.Get(w.Snapshot(), holder.ID) == nil)
			require.Equal(t, c.ends, Get(w.Snapshot(), "k").Session.IsZero())
		})
	}
}

func TestLeasesAndLockDelayAcrossTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, leases := newWorld(t), new(Leases)
		elect := func() (depose func()) {
			term, end := context.WithCancel(t.Context())
			leases = new(Leases)
			go func() { _ = leases.Keeper(w.Store)(term, w) }()
			synctest.Wait()
			return func() { end(); synctest.Wait() }
		}
		depose := elect()
		holder, rival := w.session(model.Session{TTL: "10s", LockDelay: time.Hour}), w.session(model.Session{})
		require.True(t, w.lock("k", holder))
		held := func(after time.Duration) bool {
			time.Sleep(after)
			synctest.Wait()
			return Get(w.Snapshot(), "k").Session == holder.ID
		}

		logged := w.Snapshot().Index
		for range 3 {
			require.True(t, held(19*time.Second))
			require.True(t, leases.Renew(holder))
		}
		require.Equal(t, logged, w.Snapshot().Index, "a renewal is not logged")
		require.True(t, held(19*time.Second))
		depose()
		depose = elect()
		require.True(t, held(19*time.Second), "a new leader gives a whole lease")
		require.False(t, held(2*time.Second), "and no more")

		depose()
		elect()
		time.Sleep(58 * time.Second)
		require.False(t, w.lock("k", rival), "the delay outlasts an election")
		time.Sleep(2 * time.Second)
		require.True(t, w.lock("k", rival), "and is a minute at most")
		require.EqualValues(t, 2, Get(w.Snapshot(), "k").LockIndex)
	})
}

func TestATransactionIsAllOrNothing(t *testing.T) {
	w := newWorld(t)
	holder := w.session(model.Session{})
	writes := []store.TxnOp{
		{KV: &store.KVOp{Verb: store.Set, Key: "k", Value: []byte("v")}},
		{KV: &store.KVOp{Verb: store.Get, Key: "k"}},
		{Verb: store.CAS, Node: &model.CatalogNode{Name: "n2", Address: "10.0.0.2"}},
		{Verb: store.Set, Service: &model.CatalogService{Node: "n2", ID: "db", Name: "db"}},
		{Verb: store.Delete, Check: &model.CatalogCheck{Node: "n1", ID: "disk"}},
		{Verb: store.Delete, Session: &holder.ID},
	}
	effects := func() []bool {
		s := w.Snapshot()
		return []bool{
			Get(s, "k") != nil, store.CatalogServices.Get(s, model.On("n2", "db")) != nil,
			store.CatalogChecks.Get(s, model.On("n1", "disk")) == nil, store.Sessions.Get(s, holder.ID) == nil,
		}
	}
	_, err := w.commit(&store.Transact{Ops: append(slices.Clip(writes),
		store.TxnOp{KV: &store.KVOp{Verb: store.CheckNotExists, Key: "k"}},
		store.TxnOp{Verb: store.DeleteCAS, Node: &model.CatalogNode{Name: "n1", Stamp: model.Stamp{ModifyIndex: 99}}},
	)})
	failures, _ := errors.AsType[store.TxnErrors](err)
	require.Equal(t, store.TxnErrors{{OpIndex: 6, What: `key "k" exists`}, {OpIndex: 7, What: `failed to delete node "n1", index is stale`}}, failures)
	require.NotContains(t, effects(), true)

	results := w.do(&store.Transact{Ops: writes}).(*store.Transact).Results
	require.Len(t, results, 4)
	require.Equal(t, [][]byte{nil, []byte("v")}, [][]byte{results[0].KV.Value, results[1].KV.Value})
	require.NotContains(t, effects(), false)
}

func TestEventsReachTheNodesThatTheirFiltersSelect(t *testing.T) {
	w := newWorld(t)
	w.do(&store.ChangeCatalog{Node: &model.CatalogNode{Name: "n2", Address: "10.0.0.2"}, Services: []model.CatalogService{{Name: "web", Tags: []string{"v2"}}}})
	for _, event := range []model.UserEvent{
		{Name: "all"}, {Name: "node", NodeFilter: "1$"}, {Name: "service", ServiceFilter: "^web"}, {Name: "tag", ServiceFilter: "web", TagFilter: "v2"},
	} {
		w.do(&store.FireEvent{Event: event})
	}
	w.do(&store.ChangeCatalog{Node: &model.CatalogNode{Name: "n3", Address: "10.0.0.3"}, Services: []model.CatalogService{{Name: "web"}}})
	names := func(node string) (names []string) {
		for _, event := range Events(w.Snapshot(), node, 0, func(*model.UserEvent) bool { return true }) {
			names = append(names, event.Name)
		}
		return names
	}
	require.Equal(t, []string{"all", "node", "service"}, names("n1"))
	require.Equal(t, []string{"all", "service", "tag"}, names("n2"))
	require.Equal(t, []string{"all"}, names("n3"), "its instance came after the event")
	for range 300 {
		w.do(&store.FireEvent{Event: model.UserEvent{Name: "more"}})
	}
	require.Len(t, names("n1"), 256)
}
