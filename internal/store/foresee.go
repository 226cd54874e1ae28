package store

import (
	"iter"

	"github.com/muster/muster/internal/table"
)

// Foresee returns the state that the entries after the present index would lead to, and changes nothing.
func (s *Store) Foresee(entriesAfter func(index uint64) iter.Seq2[Logged, error]) (state *Snapshot, err error) {
	state = s.WhatIf(s.Snapshot(), func(tx *table.Tx) {
		for entry, fault := range entriesAfter(tx.Index) {
			if err = fault; err != nil {
				return
			}
			_ = tx.Step(entry.Index, func() error { return entry.apply(tx) }) // a refusal is an outcome like any other
		}
	})
	return state, err
}
