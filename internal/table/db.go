package table

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// A Snapshot is every table as it stood at one index of the log.
type Snapshot struct {
	Index uint64
	// Floor is the lowest index that a query reports. It rises when a restore
	// brings back rows that are older than what clients have seen.
	Floor uint64
	slots []slot // one for each index of each table
	trace *trace // set while a blocking query reads
}

type slot struct {
	tree     any
	modified uint64 // when the table last changed
	removed  uint64 // when a row last left its key
}

// A Reader is a Snapshot or a transaction.
type Reader interface{ snapshot() *Snapshot }

func (s *Snapshot) snapshot() *Snapshot { return s }

// A Commit is a snapshot and the changes that led to it.
type Commit struct {
	*Snapshot
	// Restored says that any row may have changed, though no change is listed.
	Restored bool

	changes []any         // by table, a *[]Change[R]
	next    *Commit       // set before closed is
	closed  chan struct{} // closed once there is a next
}

// A DB is the latest commit of a schema, and those who wait for the next.
type DB struct {
	schema *Schema
	head   atomic.Pointer[Commit]

	writing  sync.Mutex
	watching sync.Mutex
	watchers watchers
}

// NewDB returns an empty database.
func NewDB(schema *Schema) *DB {
	db := &DB{schema: schema}
	db.head.Store(&Commit{Snapshot: schema.empty(), closed: make(chan struct{})})
	return db
}

func (s *Schema) empty() *Snapshot {
	slots := make([]slot, len(s.trees))
	for i, tree := range s.trees {
		slots[i].tree = tree()
	}
	return &Snapshot{slots: slots}
}

// Snapshot returns the latest state.
func (db *DB) Snapshot() *Snapshot { return db.head.Load().Snapshot }

// A Tx is a snapshot in the making. It reads its own writes.
type Tx struct {
	Snapshot
	schema  *Schema
	owned   []bool // by slot: the tree is this transaction's copy
	changes []any
}

// A Writer is a Tx, or a type that embeds one.
type Writer interface{ tx() *Tx }

func (tx *Tx) tx() *Tx { return tx }

func (s *Schema) begin(base *Snapshot) *Tx {
	return &Tx{
		Snapshot: Snapshot{Index: base.Index, Floor: base.Floor, slots: slices.Clone(base.slots)},
		schema:   s,
		owned:    make([]bool, len(s.trees)),
		changes:  make([]any, len(s.tables)),
	}
}

// Step makes the writes of one log entry, whose index must be the highest yet.
// If write fails, the step leaves no row changed.
func (tx *Tx) Step(index uint64, write func() error) error {
	tx.Index = index
	err := write()
	if err != nil {
		for _, t := range tx.schema.tables {
			t.undo(tx)
		}
	}
	return err
}

// Update publishes the steps that write makes as one commit.
func (db *DB) Update(write func(*Tx)) {
	db.writing.Lock()
	defer db.writing.Unlock()
	tx := db.schema.begin(db.Snapshot())
	write(tx)
	db.publish(tx, false)
}

// WhatIf returns the state that write would make of one of this database's, and publishes nothing.
func (db *DB) WhatIf(base *Snapshot, write func(*Tx)) *Snapshot {
	db.writing.Lock() // copying a tree marks the original
	defer db.writing.Unlock()
	tx := db.schema.begin(base)
	write(tx)
	return &tx.Snapshot
}

// Restore replaces all state with what load puts into empty tables, unless it fails.
func (db *DB) Restore(load func(*Tx) error) error {
	tx := db.schema.begin(db.schema.empty())
	if err := load(tx); err != nil {
		return err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	db.publish(tx, true)
	return nil
}

func (db *DB) publish(tx *Tx, restored bool) {
	for _, t := range db.schema.tables {
		t.seal(tx)
	}
	previous := db.head.Load()
	// A copy, so that whoever keeps the snapshot does not keep the change set.
	commit := &Commit{
		Snapshot: new(tx.Snapshot), Restored: restored || tx.Floor != previous.Floor,
		changes: tx.changes, closed: make(chan struct{}),
	}
	previous.next = commit
	db.head.Store(commit)
	close(previous.closed)

	db.watching.Lock()
	defer db.watching.Unlock()
	db.schema.notify(commit, &db.watchers)
}

// A Feed delivers every commit after its start, in order. It never slows the
// writer, and keeps in memory those that it has yet to deliver.
type Feed struct{ at *Commit }

// Follow returns a feed that starts at the latest state.
func (db *DB) Follow() *Feed { return &Feed{db.head.Load()} }

// Snapshot is the state as of the last commit delivered.
func (f *Feed) Snapshot() *Snapshot { return f.at.Snapshot }

// Ready is closed when there is a commit to deliver.
func (f *Feed) Ready() <-chan struct{} { return f.at.closed }

// Commits yields the commits that are ready.
func (f *Feed) Commits() iter.Seq[*Commit] {
	return func(yield func(*Commit) bool) {
		for {
			select {
			case <-f.at.closed:
				if f.at = f.at.next; !yield(f.at) {
					return
				}
			default:
				return
			}
		}
	}
}
