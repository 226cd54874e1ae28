package table

import (
	"context"
	"hash/maphash"
)

// Query calls read with the latest state, and again whenever something that it
// read changes, until that is newer than the index after, read fails or the
// context ends. It returns the index of what the last call read.
func (db *DB) Query(ctx context.Context, after uint64, read func(*Snapshot) error) (uint64, error) {
	for {
		feed := db.Follow()
		traced := *feed.Snapshot()
		seen := &trace{index: traced.Floor}
		traced.trace = seen
		err := read(&traced)
		traced.trace = nil // what is read lazily from here on comes too late to count
		if err != nil || after == 0 || seen.index > after || ctx.Err() != nil {
			return seen.index, err
		}
		if !db.await(ctx, feed, seen.interests) {
			return seen.index, nil
		}
	}
}

// Unwatched returns the same state, for reads that a query is not to depend on.
func (s *Snapshot) Unwatched() *Snapshot {
	return &Snapshot{Index: s.Index, Floor: s.Floor, slots: s.slots}
}

// await reports whether a commit after the feed's start touches one of the interests.
func (db *DB) await(ctx context.Context, feed *Feed, interests []interest) bool {
	woken := make(chan struct{}, 1)
	for i := range interests {
		interests[i].woken = woken
	}
	db.watching.Lock()
	db.watchers.add(interests)
	db.watching.Unlock()
	defer func() {
		db.watching.Lock()
		defer db.watching.Unlock()
		db.watchers.remove(interests)
	}()

	// Commits that were made during the read knew nothing of these interests.
	var missed watchers
	for commit := range feed.Commits() {
		missed.add(interests)
		db.schema.notify(commit, &missed)
	}
	feed.at = nil // or a long wait would keep every later commit in memory

	select {
	case <-woken:
		return true
	case <-ctx.Done():
		return false
	}
}

// A trace is what a query read, and the highest index among it.
type trace struct {
	interests []interest
	index     uint64
}

func (t *trace) add(i interest, index uint64) {
	t.interests, t.index = append(t.interests, i), max(t.index, index)
}

// An interest is one key of an index, or else a span of it.
type interest struct {
	slot   int
	hash   uint64 // a collision costs one needless read
	within any    // a func(K) bool
	woken  chan struct{}
}

func (i *interest) fire() {
	select {
	case i.woken <- struct{}{}:
	default:
	}
}

var seed = maphash.MakeSeed()

func hash[K comparable](key K) uint64 { return maphash.Comparable(seed, key) }

// watchers holds the interests of blocked queries. A write costs nothing for the
// keys that it does not touch, and one test for each span.
type watchers struct{ slots map[int]*slotWatchers }

type slotWatchers struct {
	byKey  map[uint64]interestSet
	bySpan interestSet
}

type interestSet map[*interest]struct{}

func (s interestSet) fire() {
	for i := range s {
		i.fire()
	}
}

func (w *slotWatchers) wake(hash uint64) { w.byKey[hash].fire() }

func (w *watchers) add(interests []interest) {
	if w.slots == nil {
		w.slots = map[int]*slotWatchers{}
	}
	for n := range interests {
		i := &interests[n]
		slot := w.slots[i.slot]
		if slot == nil {
			slot = &slotWatchers{map[uint64]interestSet{}, interestSet{}}
			w.slots[i.slot] = slot
		}
		switch {
		case i.within != nil:
			slot.bySpan[i] = struct{}{}
		case slot.byKey[i.hash] == nil:
			slot.byKey[i.hash] = interestSet{i: {}}
		default:
			slot.byKey[i.hash][i] = struct{}{}
		}
	}
}

func (w *watchers) remove(interests []interest) {
	for n := range interests {
		i := &interests[n]
		slot := w.slots[i.slot]
		delete(slot.bySpan, i)
		if delete(slot.byKey[i.hash], i); len(slot.byKey[i.hash]) == 0 {
			delete(slot.byKey, i.hash)
		}
	}
}

func (s *Schema) notify(c *Commit, w *watchers) {
	if !c.Restored {
		for _, t := range s.tables {
			t.notify(c, w)
		}
		return
	}
	for _, slot := range w.slots {
		slot.bySpan.fire()
		for hash := range slot.byKey {
			slot.wake(hash)
		}
	}
}
