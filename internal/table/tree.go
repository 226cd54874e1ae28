package table

import "github.com/tidwall/btree"

// degree is half the library's default, because every write copies a path of nodes.
const degree = 16

// An entry holds its key, so that a search seldom has to visit a row. One without a
// row is a place to start from, and sorts before the rows of its key.
type entry[K comparable] struct {
	key K
	row any // an R; see tree
}

// A tree is the B-tree of an index. Naming the library's type instead, or having the
// row's type in an entry, would compile all of the library again for each table, in
// each package that reads one.
type tree[K comparable] interface {
	Len() int
	Get(entry[K]) (entry[K], bool)
	GetAt(int) (entry[K], bool)
	Set(entry[K]) (entry[K], bool)
	Delete(entry[K]) (entry[K], bool)
	Ascend(from entry[K], yield func(entry[K]) bool)
	Descend(from entry[K], yield func(entry[K]) bool)
}

// A species makes and copies trees.
type species[K comparable] struct {
	plant func(less func(a, b entry[K]) bool) tree[K]
	clone func(tree[K]) tree[K]
}

// A FastKey is a type of key that has trees of its own, which hold it unboxed.
// Each adds 130 KB to the binary, so the keys of small or quiet tables share one kind of tree.
type FastKey struct{ species any }

// Fast returns the FastKey for K.
func Fast[K comparable]() FastKey { return FastKey{species[K]{plantTree[K], cloneTree[K]}} }

func plantTree[K comparable](less func(a, b entry[K]) bool) tree[K] {
	return btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})
}

func cloneTree[K comparable](t tree[K]) tree[K] { return t.(*btree.BTreeG[entry[K]]).Copy() }

func speciesOf[K comparable](schema *Schema) species[K] {
	for _, key := range schema.Fast {
		if own, ok := key.species.(species[K]); ok {
			return own
		}
	}
	return species[K]{
		plant: func(less func(a, b entry[K]) bool) tree[K] {
			return &boxed[K]{plantTree(func(a, b entry[any]) bool { return less(unbox[K](a), unbox[K](b)) })}
		},
		clone: func(t tree[K]) tree[K] { return &boxed[K]{cloneTree(t.(*boxed[K]).of)} },
	}
}

// A boxed tree keeps its keys behind interfaces.
type boxed[K comparable] struct{ of tree[any] }

func box[K comparable](e entry[K]) entry[any] { return entry[any]{e.key, e.row} }

func unbox[K comparable](e entry[any]) entry[K] {
	key, _ := e.key.(K) // an entry that was not found has none
	return entry[K]{key, e.row}
}

func found[K comparable](e entry[any], ok bool) (entry[K], bool) { return unbox[K](e), ok }

func (b *boxed[K]) Len() int                           { return b.of.Len() }
func (b *boxed[K]) Get(e entry[K]) (entry[K], bool)    { return found[K](b.of.Get(box(e))) }
func (b *boxed[K]) GetAt(i int) (entry[K], bool)       { return found[K](b.of.GetAt(i)) }
func (b *boxed[K]) Set(e entry[K]) (entry[K], bool)    { return found[K](b.of.Set(box(e))) }
func (b *boxed[K]) Delete(e entry[K]) (entry[K], bool) { return found[K](b.of.Delete(box(e))) }

func (b *boxed[K]) Ascend(from entry[K], yield func(entry[K]) bool) {
	b.of.Ascend(box(from), func(e entry[any]) bool { return yield(unbox[K](e)) })
}

func (b *boxed[K]) Descend(from entry[K], yield func(entry[K]) bool) {
	b.of.Descend(box(from), func(e entry[any]) bool { return yield(unbox[K](e)) })
}
