package replicate

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A row is a pointer to a value of a shared table.
type row interface {
	table.Row
	msgp.MarshalSizer
	msgp.Unmarshaler
}

// rows hides the types of a table's keys and values, so that the rest is compiled once and not for each table.
type rows struct {
	list func(table.Reader) []row
	// find returns the stored row that has the same key.
	find        func(table.Reader, row) (_ row, ok bool)
	nameOf      func(row) string
	blank       func() row
	put, remove func([]row) store.Command
}

// rowsIn takes a table's primary index, or one by the same key of only those rows that are shared.
// Put stores rows as they are. Tables arrive in no order, so it must not check one against another.
func rowsIn[K comparable, V any, R interface {
	*V
	row
}](index *table.Index[K, R], key func(R) K, put func([]V) store.Command, remove func([]K) store.Command) rows {
	return rows{
		list: func(r table.Reader) (all []row) {
			for one := range index.All(r) {
				all = append(all, one)
			}
			return all
		},
		find: func(r table.Reader, like row) (row, bool) {
			found := index.First(r, key(like.(R)))
			return found, found != nil
		},
		nameOf: func(one row) string { return fmt.Sprint(key(one.(R))) },
		blank:  func() row { return R(new(V)) },
		put:    ofValues(put),
		remove: func(some []row) store.Command {
			keys := make([]K, len(some))
			for i, one := range some {
				keys[i] = key(one.(R))
			}
			return remove(keys)
		},
	}
}

// ofValues adapts a command that takes values to take rows.
func ofValues[V any](command func([]V) store.Command) func([]row) store.Command {
	return func(some []row) store.Command {
		values := make([]V, len(some))
		for i, one := range some {
			values[i] = *any(one).(*V)
		}
		return command(values)
	}
}
