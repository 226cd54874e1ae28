package table

import (
	"iter"
	"slices"
	"sort"
)

// An Index orders a table's rows by a key. A table must not be written while one
// of its indexes is being iterated in the same transaction: use List.
//
// What is seldom needed is a function, because the linker keeps each method for every index: 100 KB in all.
type Index[K comparable, R Row] struct {
	slot    int
	key     func(R) (K, bool)
	compare func(a, b K) int
	clone   func(tree[K]) tree[K]
}

// anyIndex is what a table needs of an index, whatever its key.
type anyIndex[R Row] interface {
	position() int
	replace(tx *Tx, old, row R)
	leaves(old, row R) bool
	notify(changes []Change[R], w *watchers)
}

// addIndex adds an index whose equal keys are ordered by tie, or a unique one if that is nil.
func addIndex[K, P comparable, R Row](t *Table[P, R], key func(R) (K, bool), compare func(a, b K) int, tie func(a, b R) int) *Index[K, R] {
	less := func(a, b entry[K]) bool {
		if order := compare(a.key, b.key); order != 0 || tie == nil {
			return order < 0
		}
		return b.row != nil && (a.row == nil || tie(a.row.(R), b.row.(R)) < 0)
	}
	trees := speciesOf[K](t.schema)
	index := &Index[K, R]{len(t.schema.trees), key, compare, trees.clone}
	t.indexes = append(t.indexes, index)
	t.schema.trees = append(t.schema.trees, func() any { return trees.plant(less) })
	return index
}

// Len counts the rows.
func (x *Index[K, R]) Len(r Reader) int {
	x.Watch(r, nil)
	return x.tree(r.snapshot()).Len()
}

// All yields every row.
func (x *Index[K, R]) All(r Reader) iter.Seq[R] { return x.Range(r, Span[K]{}) }

// Of yields the rows that have the key.
func (x *Index[K, R]) Of(r Reader, key K) iter.Seq[R] {
	s := r.snapshot()
	rows := func(yield func(R) bool) {
		x.tree(s).Ascend(entry[K]{key: key}, func(e entry[K]) bool { return e.key == key && yield(e.row.(R)) })
	}
	if s.trace != nil {
		var newest uint64
		for row := range rows {
			newest = max(newest, modifyIndex(row))
		}
		if newest == 0 {
			newest = s.slots[x.slot].modified
		}
		s.trace.add(interest{slot: x.slot, hash: hash(key)}, max(newest, s.slots[x.slot].removed))
	}
	return rows
}

// List returns the rows that have the key.
func (x *Index[K, R]) List(r Reader, key K) []R { return slices.Collect(x.Of(r, key)) }

// First returns the first row that has the key, or nil.
func (x *Index[K, R]) First(r Reader, key K) (first R) {
	for row := range x.Of(r, key) {
		return row
	}
	return first
}

// A Span is a run of consecutive keys. The zero Span is all of them.
type Span[K comparable] struct {
	From   K            // the lowest key, or one below it
	Within func(K) bool // whether a key is in the run; nil for all from From on
}

// Range yields the rows in a span.
func (x *Index[K, R]) Range(r Reader, span Span[K]) iter.Seq[R] {
	x.Watch(r, span.Within)
	tree := x.tree(r.snapshot())
	return func(yield func(R) bool) {
		tree.Ascend(entry[K]{key: span.From}, func(e entry[K]) bool {
			return (span.Within == nil || span.Within(e.key)) && yield(e.row.(R))
		})
	}
}

// Reverse yields the rows in a span, last first.
func Reverse[K comparable, R Row](x *Index[K, R], r Reader, span Span[K]) iter.Seq[R] {
	x.Watch(r, span.Within)
	tree := x.tree(r.snapshot())
	return func(yield func(R) bool) {
		if last, ok := tree.GetAt(x.end(tree, span) - 1); ok {
			tree.Descend(last, func(e entry[K]) bool { return x.compare(e.key, span.From) >= 0 && yield(e.row.(R)) })
		}
	}
}

// Count counts the rows in a span by two binary searches, without visiting them.
func Count[K comparable, R Row](x *Index[K, R], r Reader, span Span[K]) int {
	x.Watch(r, span.Within)
	tree := x.tree(r.snapshot())
	return x.end(tree, span) - x.end(tree, Span[K]{span.From, func(K) bool { return false }})
}

// end is the position after the last row of a span.
func (x *Index[K, R]) end(tree tree[K], span Span[K]) int {
	return sort.Search(tree.Len(), func(i int) bool {
		e, _ := tree.GetAt(i)
		return span.Within != nil && x.compare(e.key, span.From) >= 0 && !span.Within(e.key)
	})
}

// Compare orders two keys.
func Compare[K comparable, R Row](x *Index[K, R], a, b K) int { return x.compare(a, b) }

// Watch makes a blocking query depend on the keys for which within reports true,
// or on all if it is nil, without reading them.
func (x *Index[K, R]) Watch(r Reader, within func(K) bool) {
	if s := r.snapshot(); s.trace != nil {
		if within == nil {
			within = func(K) bool { return true }
		}
		s.trace.add(interest{slot: x.slot, within: within}, s.slots[x.slot].modified)
	}
}

func (x *Index[K, R]) tree(s *Snapshot) tree[K] {
	return s.slots[x.slot].tree.(tree[K])
}

func (x *Index[K, R]) position() int { return x.slot }

// keyOf returns the row's key, if there is a row and it is in this index.
func (x *Index[K, R]) keyOf(row R) (key K, ok bool) {
	if Exists(row) {
		return x.key(row)
	}
	return key, false
}

// leaves reports whether replacing old with row takes it away from its key.
func (x *Index[K, R]) leaves(old, row R) bool {
	before, was := x.keyOf(old)
	if !was {
		return false
	}
	after, is := x.keyOf(row)
	return !is || before != after
}

func (x *Index[K, R]) replace(tx *Tx, old, row R) {
	if x.leaves(old, row) {
		key, _ := x.key(old)
		x.own(tx).Delete(entry[K]{key, old})
	}
	if key, ok := x.keyOf(row); ok {
		x.own(tx).Set(entry[K]{key, row})
	}
}

// own returns the transaction's private copy of the tree.
func (x *Index[K, R]) own(tx *Tx) tree[K] {
	if !tx.owned[x.slot] {
		tx.owned[x.slot], tx.slots[x.slot].tree = true, x.clone(x.tree(&tx.Snapshot))
	}
	return x.tree(&tx.Snapshot)
}

func (x *Index[K, R]) notify(changes []Change[R], w *watchers) {
	slot := w.slots[x.slot]
	if slot == nil {
		return
	}
	keys := func(yield func(K) bool) {
		for _, change := range changes {
			for _, row := range [...]R{change.Old, change.New} {
				if key, ok := x.keyOf(row); ok && !yield(key) {
					return
				}
			}
		}
	}
	if len(slot.byKey) > 0 {
		for key := range keys {
			slot.wake(hash(key))
		}
	}
	for watch := range slot.bySpan {
		within := watch.within.(func(K) bool)
		for key := range keys {
			if within(key) {
				watch.fire()
				break
			}
		}
	}
}
