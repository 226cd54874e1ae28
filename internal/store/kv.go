package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore unmet

// The key-value store, all by key. Wait on it through package kv.
var (
	KV         = define("consul-kv", func(p *model.KVPair) string { return p.Key }, strings.Compare)
	LockDelays = define("consul-lock-delays", func(d *model.LockDelay) string { return d.Key }, strings.Compare)
	// Tombstones has a row for each key deleted of late, and one at Horizon for all those before.
	// They are this log's own, so a Consul snapshot leaves them out.
	Tombstones = define("kv-tombstones", func(t *model.Tombstone) string { return t.Key }, strings.Compare)
)

// Horizon is the one key that no pair can have.
const Horizon = ""

var kvBySession = table.Where(KV, func(p *model.KVPair) (model.ID, bool) { return p.Session, !p.Session.IsZero() }, model.ID.Compare)

var _ = []*kind{
	command[*WriteKV]("kv.write", Operator),
	command[*SweepKV]("kv.sweep", Operator),
}

// Under is the span of the keys that have a prefix.
func Under(prefix string) table.Span[string] {
	return table.Span[string]{From: prefix, Within: func(key string) bool { return strings.HasPrefix(key, prefix) }}
}

// A Verb says what an operation does.
type Verb string

// The verbs. Only the first five apply to the catalog.
const (
	Get       Verb = "get"
	Set       Verb = "set"
	CAS       Verb = "cas"
	Delete    Verb = "delete"
	DeleteCAS Verb = "delete-cas"

	DeleteTree     Verb = "delete-tree"
	Lock           Verb = "lock"
	Unlock         Verb = "unlock"
	GetOrEmpty     Verb = "get-or-empty"
	GetTree        Verb = "get-tree"
	CheckSession   Verb = "check-session"
	CheckIndex     Verb = "check-index"
	CheckNotExists Verb = "check-not-exists"
)

// Writes reports whether the verb can change anything.
func (v Verb) Writes() bool {
	return slices.Contains([]Verb{Set, CAS, Delete, DeleteCAS, DeleteTree, Lock, Unlock}, v)
}

// An unmet is the failure of a write's condition: a stale index, or a lock that is not to be had.
type unmet struct{ error }

func unmetf(format string, args ...any) error { return unmet{fmt.Errorf(format, args...)} }

// A KVOp is one operation on a key, or on a prefix.
type KVOp struct {
	Verb    Verb
	Key     string
	Value   []byte `msg:",omitempty"`
	Flags   uint64 `msg:",omitempty"`
	Index   uint64 `msg:",omitempty"` // the ModifyIndex that is expected, or 0 for no such key
	Session string `msg:",omitempty"`
}

// WriteKV makes one write, if its condition holds.
type WriteKV struct {
	Op   KVOp
	Done bool `msg:"-"`
}

func (c *WriteKV) apply(tx *Tx) error {
	_, err := c.Op.write(tx)
	if _, ok := errors.AsType[unmet](err); ok {
		return nil
	}
	c.Done = err == nil
	return err
}

// write returns the pair that it stored, if any. When it fails it has changed nothing.
func (op *KVOp) write(tx *Tx) (*model.KVPair, error) {
	if op.Verb == DeleteTree {
		for _, pair := range slices.Collect(KV.Range(tx, Under(op.Key))) {
			deleteKey(tx, pair.Key)
		}
		return nil, nil
	}
	if op.Key == Horizon {
		return nil, errNoKey
	}
	old := KV.Get(tx, op.Key)
	pair := &model.KVPair{Key: op.Key}
	if old != nil {
		*pair = *old
	}
	switch op.Verb {
	case Delete, DeleteCAS:
		if op.Verb == DeleteCAS && old != nil && old.ModifyIndex != op.Index {
			return nil, unmetf("failed to delete key %q, index is stale", op.Key)
		}
		deleteKey(tx, op.Key)
		return nil, nil
	case CAS:
		if pair.ModifyIndex != op.Index {
			return nil, unmetf("failed to set key %q, index is stale", op.Key)
		}
	case Lock:
		if err := op.lock(tx, pair); err != nil {
			return nil, err
		}
	case Unlock:
		if op.Session == "" {
			return nil, errNoSession
		}
		if !strings.EqualFold(pair.Session.String(), op.Session) {
			return nil, unmetf("failed to unlock key %q, lock isn't held, or is held by another session", op.Key)
		}
		pair.Session = model.ID{}
	}
	pair.Flags, pair.Value = op.Flags, op.Value
	switch {
	case old == nil:
		Tombstones.Delete(tx, op.Key)
	case old.Flags == pair.Flags && old.Session == pair.Session && bytes.Equal(old.Value, pair.Value):
		return old, nil // so that no watcher wakes
	}
	KV.Put(tx, pair)
	return pair, nil
}

var (
	errNoKey     = model.Invalidf("Must provide key")
	errNoSession = model.Conflictf("missing session")
)

func (op *KVOp) lock(tx *Tx, pair *model.KVPair) error {
	id, _ := model.ParseID(op.Session) // no session has the zero ID
	switch delay := LockDelays.Get(tx, op.Key); {
	case op.Session == "":
		return errNoSession
	case Sessions.Get(tx, id) == nil:
		return model.Conflictf("invalid session %q", op.Session)
	case pair.Session == id:
		return nil
	case !pair.Session.IsZero():
		return unmetf("failed to lock key %q, lock is already held", op.Key)
	case delay != nil && tx.Now < delay.Until:
		return unmetf("failed to lock key %q due to lock delay", op.Key)
	}
	pair.Session = id
	pair.LockIndex++
	return nil
}

func deleteKey(tx *Tx, key string) {
	if KV.Delete(tx, key) {
		Tombstones.Put(tx, &model.Tombstone{Key: key, Index: tx.Index, Time: tx.Now})
	}
}

func (op *KVOp) read(r table.Reader) ([]*model.KVPair, error) {
	if op.Verb == GetTree {
		return slices.Collect(KV.Range(r, Under(op.Key))), nil
	}
	if op.Key == Horizon {
		return nil, errNoKey
	}
	pair := KV.Get(r, op.Key)
	switch op.Verb {
	case Get:
		if pair == nil {
			return nil, fmt.Errorf("key %q doesn't exist", op.Key)
		}
	case GetOrEmpty:
		if pair == nil {
			pair = &model.KVPair{Key: op.Key}
		}
	case CheckNotExists:
		if pair != nil {
			return nil, fmt.Errorf("key %q exists", op.Key)
		}
		return nil, nil
	case CheckIndex:
		if pair == nil {
			return nil, fmt.Errorf("failed to check index, key %q doesn't exist", op.Key)
		}
		if pair.ModifyIndex != op.Index {
			return nil, fmt.Errorf("failed index check for key %q, current modify index %d != %d", op.Key, pair.ModifyIndex, op.Index)
		}
	case CheckSession:
		if pair == nil {
			return nil, fmt.Errorf("failed to check session, key %q doesn't exist", op.Key)
		}
		if !strings.EqualFold(pair.Session.String(), op.Session) {
			return nil, fmt.Errorf("failed session check for key %q, current session %q != %q", op.Key, pair.Session, op.Session)
		}
	default:
		return nil, fmt.Errorf("unknown KV verb %q", op.Verb)
	}
	return []*model.KVPair{pair}, nil
}

// SweepKV drops the lock delays that are over and the tombstones from before a time, among some keys.
type SweepKV struct {
	Keys   []string
	Before model.Instant
}

func (c *SweepKV) apply(tx *Tx) error {
	var newest uint64
	for _, key := range c.Keys {
		if delay := LockDelays.Get(tx, key); delay != nil && delay.Until <= tx.Now {
			LockDelays.Delete(tx, key)
		}
		if stone := Tombstones.Get(tx, key); stone != nil && stone.Time < c.Before {
			newest = max(newest, stone.Index)
			Tombstones.Delete(tx, key)
		}
	}
	if horizon := Tombstones.Get(tx, Horizon); newest > 0 && (horizon == nil || horizon.Index < newest) {
		Tombstones.Put(tx, &model.Tombstone{Key: Horizon, Index: newest})
	}
	return nil
}
