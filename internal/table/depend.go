package table

// A reader that keeps its own record of deletions knows better than the table when its
// part last changed. It reads an Unwatched snapshot, and then says what it depends on.

// DependOnKey makes a blocking query wait on a key, which last changed at that index.
func DependOnKey[K comparable, R Row](x *Table[K, R], s *Snapshot, key K, changed uint64) {
	if s.trace != nil {
		s.trace.add(interest{slot: x.slot, hash: hash(key)}, changed)
	}
}

// DependOnSpan is DependOnKey for the keys of which within reports true.
func DependOnSpan[K comparable, R Row](x *Table[K, R], s *Snapshot, within func(K) bool, changed uint64) {
	if s.trace != nil {
		s.trace.add(interest{slot: x.slot, within: within}, changed)
	}
}
