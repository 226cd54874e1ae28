// Package table is an in-memory database of typed, copy-on-write tables.
//
// A read takes no lock and a snapshot is free. One writer at a time turns the
// latest snapshot into the next, and publishes it with the set of rows that
// changed. Others either follow those change sets or block on what they read.
package table

import (
	"runtime"
	"slices"
)

// A Row is a pointer to a value that never changes once it is in a table.
//
// Were it declared comparable, the compiler would repeat all generic code for each type of row.
type Row interface {
	// Indexes points at the log indexes where the row was created and last changed.
	Indexes() (create, modify *uint64)
}

// A Schema is a set of tables. Define them all before making a DB.
type Schema struct {
	Fast []FastKey

	tables []anyTable
	trees  []func() any // makes the empty tree of each slot
}

// anyTable is what the database needs of a table, whatever its types.
type anyTable interface {
	undo(tx *Tx)
	seal(tx *Tx)
	notify(c *Commit, w *watchers)
}

// A Table holds rows of type R under unique keys of type K. It is its own primary index.
type Table[K comparable, R Row] struct {
	Index[K, R]
	schema  *Schema
	number  int
	indexes []anyIndex[R] // the primary first
}

// New adds a table to the schema.
func New[K comparable, R Row](schema *Schema, key func(R) K, compare func(a, b K) int) *Table[K, R] {
	t := &Table[K, R]{schema: schema, number: len(schema.tables)}
	t.Index = *addIndex(t, func(row R) (K, bool) { return key(row), true }, compare, nil)
	schema.tables = append(schema.tables, t)
	return t
}

// By adds an index. Rows that share its key are in the order of their primary keys.
func By[K, P comparable, R Row](t *Table[P, R], key func(R) K, compare func(a, b K) int) *Index[K, R] {
	return Where(t, func(row R) (K, bool) { return key(row), true }, compare)
}

// Where adds an index of only those rows for which key reports true.
func Where[K, P comparable, R Row](t *Table[P, R], key func(R) (K, bool), compare func(a, b K) int) *Index[K, R] {
	return addIndex(t, key, compare, func(a, b R) int {
		first, _ := t.key(a)
		second, _ := t.key(b)
		return t.compare(first, second)
	})
}

// Get returns the row with that key, or nil.
func (t *Table[K, R]) Get(r Reader, key K) R {
	s := r.snapshot()
	return t.get(s, key, s.slots[t.slot].modified)
}

// Await is Get for a query that may wait for the row to appear. While it is absent the
// query reports when a row last left the table, which other rows' changes do not raise.
func (t *Table[K, R]) Await(r Reader, key K) R {
	s := r.snapshot()
	return t.get(s, key, s.slots[t.slot].removed)
}

func (t *Table[K, R]) get(s *Snapshot, key K, index uint64) R {
	found, _ := t.tree(s).Get(entry[K]{key: key})
	row, ok := found.row.(R)
	if s.trace != nil {
		if ok {
			index = modifyIndex(row)
		}
		s.trace.add(interest{slot: t.slot, hash: hash(key)}, index)
	}
	return row
}

// KeyOf returns a row's key.
func (t *Table[K, R]) KeyOf(row R) K {
	key, _ := t.key(row)
	return key
}

// Put stamps the row and stores it in place of any other with its key.
func (t *Table[K, R]) Put(w Writer, row R) {
	tx := w.tx()
	key, _ := t.key(row)
	old := t.Get(tx, key)
	if any(old) == any(row) {
		panic("table: a stored row was put again; change a copy")
	}
	create, modify := row.Indexes()
	*create, *modify = tx.Index, tx.Index
	if Exists(old) {
		created, _ := old.Indexes()
		*create = *created
	}
	t.change(tx, old, row)
}

// Delete removes the row with that key, and reports whether there was one.
func (t *Table[K, R]) Delete(w Writer, key K) bool {
	tx := w.tx()
	var none R
	old := t.Get(tx, key)
	if Exists(old) {
		t.change(tx, old, none)
	}
	return Exists(old)
}

// yieldEvery is about a millisecond of writes. The runtime lets a goroutine run for 10 to 20, and
// on a busy server a heartbeat would wait out several such slices at each step of its way.
const yieldEvery = 128

func (t *Table[K, R]) change(tx *Tx, old, row R) {
	t.replace(tx, old, row)
	if tx.changes[t.number] == nil {
		tx.changes[t.number] = new([]Change[R])
	}
	changes := tx.changes[t.number].(*[]Change[R])
	if *changes = append(*changes, Change[R]{old, row, tx.Index}); len(*changes)%yieldEvery == 0 {
		runtime.Gosched()
	}
}

func (t *Table[K, R]) replace(tx *Tx, old, row R) {
	for _, index := range t.indexes {
		index.replace(tx, old, row)
	}
}

// Load stores a row as it is, with no stamp and no change. It is for DB.Restore.
func (t *Table[K, R]) Load(tx *Tx, row R) {
	var none R
	t.replace(tx, none, row)
}

// Marks returns what a saved table needs besides its rows for no query's index to
// fall: when it last changed, and when a row last left each of its indexes.
func (t *Table[K, R]) Marks(r Reader) []uint64 {
	slots := r.snapshot().slots
	marks := []uint64{slots[t.slot].modified}
	for _, index := range t.indexes {
		marks = append(marks, slots[index.position()].removed)
	}
	return marks
}

// LoadMarks restores what Marks returned, perhaps when the table had other indexes.
func (t *Table[K, R]) LoadMarks(tx *Tx, marks []uint64) {
	for i, index := range t.indexes {
		slot := &tx.slots[index.position()]
		slot.modified, slot.removed = marks[0], marks[0]
		if len(marks) == 1+len(t.indexes) {
			slot.removed = marks[1+i]
		}
	}
}

// A Change is one write of one row. Old is nil for a new row, and New for a deleted one.
type Change[R Row] struct {
	Old, New R
	Index    uint64
}

// Row is the row as it last existed.
func (c Change[R]) Row() R {
	if Exists(c.New) {
		return c.New
	}
	return c.Old
}

// Changes lists the table's changes in a commit, oldest first.
func (t *Table[K, R]) Changes(c *Commit) []Change[R] { return t.among(c.changes) }

// Written lists the table's changes in the present step of a transaction.
func (t *Table[K, R]) Written(w Writer) []Change[R] {
	tx := w.tx()
	changes := t.among(tx.changes)
	first := len(changes)
	for first > 0 && changes[first-1].Index == tx.Index {
		first--
	}
	return changes[first:]
}

func (t *Table[K, R]) among(changes []any) []Change[R] {
	if changes == nil || changes[t.number] == nil {
		return nil
	}
	return *changes[t.number].(*[]Change[R])
}

func (t *Table[K, R]) undo(tx *Tx) {
	written := t.Written(tx)
	for _, change := range slices.Backward(written) {
		t.replace(tx, change.New, change.Old)
	}
	if len(written) > 0 {
		changes := tx.changes[t.number].(*[]Change[R])
		*changes = (*changes)[:len(*changes)-len(written)]
	}
}

// seal moves the marks, which waits for the commit so that undo need not.
func (t *Table[K, R]) seal(tx *Tx) {
	for _, change := range t.among(tx.changes) {
		for _, index := range t.indexes {
			slot := &tx.slots[index.position()]
			if slot.modified = change.Index; index.leaves(change.Old, change.New) {
				slot.removed = change.Index
			}
		}
	}
}

func (t *Table[K, R]) notify(c *Commit, w *watchers) {
	if changes := t.Changes(c); len(changes) > 0 {
		for _, index := range t.indexes {
			index.notify(changes, w)
		}
	}
}

// Exists reports whether a row is not nil, for generic code.
func Exists[R Row](row R) bool {
	var none R
	return any(row) != any(none)
}

func modifyIndex[R Row](row R) uint64 {
	_, modify := row.Indexes()
	return *modify
}
