package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// following runs a test with a broker that keeps three batches of a store.
func following(t *testing.T, test func(*testing.T, *store.Store, *Broker)) {
	synctest.Test(t, func(t *testing.T) {
		state, broker := store.New(), NewBroker(3)
		go broker.Run(t.Context(), state.Follow())
		test(t, state, broker)
	})
}

// apply commits the commands together.
func apply(t *testing.T, state *store.Store, commands ...store.Command) {
	t.Helper()
	var entries []store.Logged
	for i, command := range commands {
		entries = append(entries, store.Logged{Entry: store.NewEntry(command), Index: state.Snapshot().Index + 1 + uint64(i)})
	}
	if err := errors.Join(state.Apply(entries...)...); err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
}

func pool(name string) store.Command { return &store.PutPools{Pools: []model.NodePool{{Name: name}}} }

// expect reads all that is there.
func expect(t *testing.T, s *Subscription, wantErr error, want ...string) {
	t.Helper()
	var got []string
	batch, err := s.Next()
	for ; batch.Events != nil; batch, err = s.Next() {
		for _, event := range batch.Events {
			got = append(got, fmt.Sprint(batch.Index, " ", event.Type, " ", event.Subject().Key))
		}
	}
	if !slices.Equal(got, want) || !errors.Is(err, wantErr) {
		t.Errorf("got %q and %v, want %q and %v", got, err, want, wantErr)
	}
}

func TestResume(t *testing.T) {
	following(t, func(t *testing.T, state *store.Store, broker *Broker) {
		early, ahead := broker.Subscribe(0), broker.Subscribe(5)
		apply(t, state, pool("a"), pool("b"), pool("c"), pool("d"), &store.DeletePools{Names: []string{"a"}})
		all := []string{"1 NodePoolUpserted a", "2 NodePoolUpserted b", "3 NodePoolUpserted c", "4 NodePoolUpserted d", "5 NodePoolDeleted a"}
		expect(t, early, nil, all...) // though the one commit overflowed the buffer
		expect(t, ahead, nil, all[4:]...)
		expect(t, broker.Subscribe(4), nil, all[3:]...)
		expect(t, broker.Subscribe(1), nil, all[2:]...)
	})
}

func TestARestoreEndsStreams(t *testing.T) {
	following(t, func(t *testing.T, state *store.Store, broker *Broker) {
		apply(t, state, pool("a"))
		before := broker.Subscribe(0)
		var saved bytes.Buffer
		if err := errors.Join(store.Save(state.Snapshot(), &saved), state.Load(&saved)); err != nil {
			t.Fatal(err)
		}
		apply(t, state, pool("b"))
		expect(t, before, ErrRestored)
		expect(t, broker.Subscribe(0), nil, "2 NodePoolUpserted b")
	})
}

func TestASlowReaderIsCutOffAndKeepsNothing(t *testing.T) {
	following(t, func(t *testing.T, state *store.Store, broker *Broker) {
		slow, quick := broker.Subscribe(0), broker.Subscribe(0)
		apply(t, state, pool("a"))
		snapshot, row := weak.Make(state.Snapshot()), weak.Make(store.Pools.Get(state.Snapshot(), "a"))
		apply(t, state, pool("a"))
		apply(t, state, pool("a"))
		if runtime.GC(); snapshot.Value() != nil {
			t.Error("an unread event keeps its snapshot in memory")
		}
		flood := Batch{Index: 9, Events: make([]Event, maxLag/4)}
		for range 5 {
			broker.publish([]Batch{flood})
			for batch, _ := quick.Next(); batch.Events != nil; {
				batch, _ = quick.Next()
			}
		}
		if runtime.GC(); row.Value() != nil {
			t.Error("a reader that was cut off keeps old rows in memory")
		}
		expect(t, slow, ErrTooSlow)
		expect(t, quick, nil)
	})
}

// BenchmarkFlood is what 50,000 placements cost a broker that nobody reads.
func BenchmarkFlood(b *testing.B) {
	state, job := store.New(), &model.JobVersion{}
	feed := state.Follow()
	for plan := range uint32(25) {
		state.Update(func(tx *table.Tx) {
			tx.Index++
			for i := range uint32(2000) {
				alloc := &model.Alloc{Job: job}
				binary.BigEndian.PutUint32(alloc.ID[:], plan*2000+i)
				store.Allocs.Put(tx, alloc)
			}
		})
	}
	commits := slices.Collect(feed.Commits())
	b.ReportAllocs()
	for b.Loop() {
		broker := NewBroker(100)
		for _, commit := range commits {
			broker.publish(batchesOf(commit))
		}
	}
}
