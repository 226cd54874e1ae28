package store

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/table"
)

// A redaction takes one table's secrets out of the state. A table that holds a key, a
// token or a password declares one beside its definition, with secretRows or secretFields.
type redaction func(*table.Tx)

// redactions holds them by the type of their tables' rows.
var redactions = map[reflect.Type]redaction{}

// secretRows declares that a redacted snapshot has none of the table's rows.
func secretRows[K comparable, R table.Row](t *table.Table[K, R]) redaction {
	redact := func(tx *table.Tx) {
		for _, row := range slices.Collect(t.All(tx)) {
			t.Delete(tx, t.KeyOf(row))
		}
	}
	redactions[reflect.TypeFor[R]()] = redact
	return redact
}

// secretFields declares that a redacted snapshot has the table's rows as strip leaves them.
// It is given a shallow copy of each.
func secretFields[K comparable, V any, R storableOf[V]](t *table.Table[K, R], strip func(R)) redaction {
	redact := func(tx *table.Tx) {
		for _, row := range slices.Collect(t.All(tx)) {
			stripped := R(new(*row))
			strip(stripped)
			t.Put(tx, stripped)
		}
	}
	redactions[reflect.TypeFor[R]()] = redact
	return redact
}

// Redacted returns the latest state without its keys and tokens, and changes nothing.
func (s *Store) Redacted() *Snapshot {
	return s.WhatIf(s.Snapshot(), func(tx *table.Tx) {
		for _, redact := range redactions {
			redact(tx)
		}
	})
}
