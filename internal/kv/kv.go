// Package kv reads the key-value store, and does the leader's work for it and for its sessions.
//
// A read reports the index of the last change to the keys that it covers, deletions
// included, so it neither falls when one goes nor rises with a write elsewhere.
package kv

import (
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// Get returns the pair with a key, or nil.
func Get(s *store.Snapshot, key string) *model.KVPair {
	state := s.Unwatched()
	pair := store.KV.Get(state, key)
	if pair != nil {
		table.DependOnKey(store.KV, s, key, pair.ModifyIndex)
	} else {
		table.DependOnKey(store.KV, s, key, max(deletedAt(state, key), deletedAt(state, store.Horizon)))
	}
	return pair
}

// List returns the pairs under a prefix, in order.
func List(s *store.Snapshot, prefix string) (pairs []*model.KVPair) {
	state, span := s.Unwatched(), store.Under(prefix)
	changed := deletedAt(state, store.Horizon)
	for pair := range store.KV.Range(state, span) {
		pairs, changed = append(pairs, pair), max(changed, pair.ModifyIndex)
	}
	for stone := range store.Tombstones.Range(state, span) {
		changed = max(changed, stone.Index)
	}
	table.DependOnSpan(store.KV, s, span.Within, changed)
	return pairs
}

func deletedAt(s *store.Snapshot, key string) uint64 {
	if stone := store.Tombstones.Get(s, key); stone != nil {
		return stone.Index
	}
	return 0
}

// Keys returns the keys of a List. Each is cut after the first separator that follows the prefix, and given once.
func Keys(pairs []*model.KVPair, prefix, separator string) (keys []string) {
	for _, pair := range pairs {
		key := pair.Key
		if at := strings.Index(key[len(prefix):], separator); separator != "" && at >= 0 {
			key = key[:len(prefix)+at+len(separator)]
		}
		if len(keys) == 0 || keys[len(keys)-1] != key {
			keys = append(keys, key)
		}
	}
	return keys
}
