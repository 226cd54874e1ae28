// Package store is the replicated state: its tables, and the commands that change them.
//
// A noun has one file here, which defines its table and its commands. Applying a
// command is deterministic. It reads no clock, random source or network, and takes
// effect whole or not at all.
package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A Snapshot is all tables at one index of the log.
type Snapshot = table.Snapshot

// A Store is the state of one server.
type Store struct{ *table.DB }

var schema = &table.Schema{Fast: []table.FastKey{
	table.Fast[model.ID](), table.Fast[model.JobKey](), table.Fast[string](), table.Fast[uint64](), table.Fast[model.OnNode](), table.Fast[model.CatalogTopic](),
}}

// New returns an empty store.
func New() *Store { return &Store{table.NewDB(schema)} }

// A Tx is the state while a command changes it.
type Tx struct {
	*table.Tx
	// Now is when the command was proposed.
	Now   model.Instant
	seed  model.ID
	drawn uint64
}

// NewID returns an ID that is unpredictable, yet the same on every server.
func (tx *Tx) NewID() model.ID {
	tx.drawn++
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(tx.seed[:], tx.drawn))
	return model.ID(sum[:16])
}

// derivations keep up the rows that follow from others. They run after every
// command, on what it wrote, so that no command can forget them.
var derivations = []func(*Tx){superviseDeployments, followMoves, followSpecs, followNodes, followVolumes, listAgents, summarize, keepGates, countUsage, followServices, invalidateSessions, markCatalog, finishRekeying, endVaultAccessors, revokeTaskTokens}

// A Logged is an entry that the log has committed.
type Logged struct {
	Entry
	Index, Term uint64
}

// ErrStale refuses a command that was decided on state that has since changed.
var ErrStale = errors.New("the state has changed since the decision was made")

// ErrFault refuses a command whose rule panicked.
var ErrFault = errors.New("the change was undone after a fault in muster")

// Rehearse returns a state as it would be after a command, and changes nothing.
func (s *Store) Rehearse(base *Snapshot, c Command) (state *Snapshot, err error) {
	state = s.WhatIf(base, func(tx *table.Tx) {
		entry := Logged{Entry: NewEntry(c), Index: tx.Index + 1}
		err = tx.Step(entry.Index, func() error { return entry.apply(tx) })
	})
	return state, err
}

// Apply applies the entries as one commit, and returns the refusal, if any, of each.
func (s *Store) Apply(entries ...Logged) []error {
	refusals := make([]error, len(entries))
	s.Update(func(tx *table.Tx) {
		for i, entry := range entries {
			refusals[i] = tx.Step(entry.Index, func() error { return entry.apply(tx) })
		}
	})
	return refusals
}

func (l *Logged) apply(base *table.Tx) (err error) {
	switch {
	case l.Command == nil: // an entry of the log's own, which only moves the index
		return nil
	case l.Fence != 0 && l.Fence != l.Term:
		return fmt.Errorf("%w: the leader of term %d was replaced", ErrStale, l.Fence)
	}
	// Every server would meet the same panic, and meet it again at each start.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %T: %v\n%s", ErrFault, l.Command, fault, debug.Stack())
		}
	}()
	tx := &Tx{Tx: base, Now: l.Time, seed: l.Seed}
	if err := l.Command.apply(tx); err != nil {
		return err
	}
	for _, derive := range derivations {
		derive(tx)
	}
	return nil
}
