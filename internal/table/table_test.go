package table

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

type pet struct {
	name           string
	owner          int // 0 for a stray, which byOwner leaves out
	create, modify uint64
}

func (p *pet) Indexes() (create, modify *uint64) { return &p.create, &p.modify }

var (
	schema  = &Schema{Fast: []FastKey{Fast[string]()}}
	pets    = New(schema, func(p *pet) string { return p.name }, strings.Compare)
	byOwner = Where(pets, func(p *pet) (int, bool) { return p.owner, p.owner != 0 }, cmp.Compare[int])
)

func step(db *DB, write func(*Tx)) {
	db.Update(func(tx *Tx) { _ = tx.Step(tx.Index+1, func() error { write(tx); return nil }) })
}

func put(db *DB, name string, owner int) {
	step(db, func(tx *Tx) { pets.Put(tx, &pet{name: name, owner: owner}) })
}

// The tables agree with a plain map through commits and failed steps, old snapshots
// stay as they were, change sets replay to the same rows, and no index falls.
func TestAgainstMap(t *testing.T) {
	names, owners := rapid.SampledFrom(strings.Fields("a b c d e f")), rapid.IntRange(0, 3)
	rapid.Check(t, func(t *rapid.T) {
		db, want, followed := NewDB(schema), map[string]int{}, map[string]int{}
		feed, history, indexes := db.Follow(), map[*Snapshot]map[string]int{}, map[int]uint64{}
		for range rapid.IntRange(1, 20).Draw(t, "commits") {
			db.Update(func(tx *Tx) {
				for range rapid.IntRange(1, 3).Draw(t, "steps") {
					next := maps.Clone(want)
					if tx.Step(tx.Index+1, func() error {
						for range rapid.IntRange(1, 4).Draw(t, "writes") {
							if name := names.Draw(t, "name"); rapid.Bool().Draw(t, "delete") {
								pets.Delete(tx, name)
								delete(next, name)
							} else {
								next[name] = owners.Draw(t, "owner")
								pets.Put(tx, &pet{name: name, owner: next[name]})
							}
						}
						return rapid.SampledFrom([]error{nil, nil, errors.ErrUnsupported}).Draw(t, "outcome")
					}) == nil {
						want = next
					}
				}
			})
			history[db.Snapshot()] = want
			for owner := 1; owner <= 3; owner++ {
				index, _ := db.Query(context.Background(), 0, func(s *Snapshot) error { byOwner.Of(s, owner); return nil })
				if index < indexes[owner] {
					t.Fatalf("the index of owner %d fell from %d to %d", owner, indexes[owner], index)
				}
				indexes[owner] = index
			}
		}
		for snapshot, want := range history {
			if got := namesOf(slices.Collect(pets.All(snapshot))); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("rows are %v, want %v", got, want)
			}
			for owner := range 4 {
				owned := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool { return owner == 0 || want[name] != owner })
				if got := namesOf(byOwner.List(snapshot, owner)); !slices.Equal(got, owned) {
					t.Fatalf("owner %d has %v, want %v", owner, got, owned)
				}
			}
		}
		for commit := range feed.Commits() {
			for _, change := range pets.Changes(commit) {
				if delete(followed, change.Row().name); change.New != nil {
					followed[change.New.name] = change.New.owner
				}
			}
		}
		if !maps.Equal(followed, want) {
			t.Fatalf("the changes give %v, want %v", followed, want)
		}
	})
}

func namesOf(rows []*pet) (names []string) {
	for _, p := range rows {
		names = append(names, p.name)
	}
	return names
}

func TestQueryWakesOnlyForWhatItRead(t *testing.T) {
	startsWithR := Span[string]{"r", func(name string) bool { return strings.HasPrefix(name, "r") }}
	reads := map[string]func(*Snapshot){
		"row":   func(s *Snapshot) { pets.Get(s, "rex") },
		"index": func(s *Snapshot) { byOwner.Of(s, 1) },
		"span":  func(s *Snapshot) { pets.Range(s, startsWithR) },
	}
	writes := map[string]func(*DB){
		"update": func(db *DB) { put(db, "rex", 2) },
		"delete": func(db *DB) { step(db, func(tx *Tx) { pets.Delete(tx, "rex") }) },
		"floor":  func(db *DB) { step(db, func(tx *Tx) { tx.Floor = tx.Index }) },
	}
	for readName, read := range reads {
		for writeName, write := range writes {
			t.Run(readName+"/"+writeName, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					db, calls, got := NewDB(schema), 0, make(chan uint64, 1)
					put(db, "rex", 1)
					go func() {
						index, _ := db.Query(t.Context(), 1, func(s *Snapshot) error { calls++; read(s); return nil })
						got <- index
					}()
					synctest.Wait()
					put(db, "tom", 3)
					if synctest.Wait(); calls != 1 {
						t.Fatalf("another row's write caused %d reads", calls-1)
					}
					if write(db); <-got != 3 {
						t.Fatal("the query did not end at the write's index")
					}
				})
			})
		}
	}
}

func TestQuerySeesAWriteMadeWhileItReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := NewDB(schema)
		put(db, "rex", 1)
		index, _ := db.Query(t.Context(), 1, func(s *Snapshot) error {
			if pets.Get(s, "rex").owner == 1 {
				put(db, "rex", 2)
			}
			return nil
		})
		if index != 2 {
			t.Fatalf("index is %d, want 2", index)
		}
	})
}

func TestFailedRestoreChangesNothing(t *testing.T) {
	db := NewDB(schema)
	put(db, "rex", 1)
	before := db.Snapshot()
	err := db.Restore(func(tx *Tx) error { pets.Load(tx, &pet{name: "tom"}); return errors.ErrUnsupported })
	if err == nil || db.Snapshot() != before {
		t.Fatalf("the restore returned %v and left index %d", err, db.Snapshot().Index)
	}
}
