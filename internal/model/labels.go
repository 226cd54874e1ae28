package model

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/go-json-experiment/json"
	"github.com/tinylib/msgp/msgp"
)

// Labels is an immutable map of strings that costs one word an entry. A fleet's nodes share
// nearly all their attributes, and its tasks the details of their events, so each pair is interned.
type Labels []unique.Handle[label]

type label struct{ key, value string }

// NewLabels converts a map.
func NewLabels(m map[string]string) Labels {
	if len(m) == 0 {
		return nil
	}
	labels := make(Labels, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		labels = append(labels, unique.Make(label{key, m[key]}))
	}
	return labels
}

// IsZero reports whether there are none.
func (l Labels) IsZero() bool { return len(l) == 0 }

// Lookup returns the value of key, and whether it is set.
func (l Labels) Lookup(key string) (string, bool) {
	i, ok := slices.BinarySearchFunc(l, key, func(h unique.Handle[label], key string) int {
		return strings.Compare(h.Value().key, key)
	})
	if !ok {
		return "", false
	}
	return l[i].Value().value, true
}

// Get returns the value of key, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// All yields the pairs in order of key.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, h := range l {
			if !yield(h.Value().key, h.Value().value) {
				return
			}
		}
	}
}

// Map returns a copy that the caller may change.
func (l Labels) Map() map[string]string { return maps.Collect(l.All()) }

// MarshalJSON writes an object.
func (l Labels) MarshalJSON() ([]byte, error) {
	return json.Marshal(l.Map(), JSON, json.Deterministic(true))
}

// UnmarshalJSON reads an object.
func (l *Labels) UnmarshalJSON(text []byte) error {
	var m map[string]string
	err := json.Unmarshal(text, &m, JSON)
	*l = NewLabels(m)
	return err
}

// MarshalMsg appends a map in order of key.
func (l Labels) MarshalMsg(b []byte) ([]byte, error) {
	b = msgp.AppendMapHeader(b, uint32(len(l)))
	for key, value := range l.All() {
		b = msgp.AppendString(msgp.AppendString(b, key), value)
	}
	return b, nil
}

// UnmarshalMsg reads a map in any order.
func (l *Labels) UnmarshalMsg(b []byte) ([]byte, error) {
	n, b, err := msgp.ReadMapHeaderBytes(b)
	if *l = nil; err != nil || n == 0 {
		return b, err
	}
	*l = make(Labels, 0, min(int(n), len(b)))
	for range n {
		var key, value []byte
		if key, b, err = msgp.ReadStringZC(b); err != nil {
			return b, err
		}
		if value, b, err = msgp.ReadStringZC(b); err != nil {
			return b, err
		}
		// unique.Make copies the strings that it keeps.
		*l = append(*l, unique.Make(label{msgp.UnsafeString(key), msgp.UnsafeString(value)}))
	}
	slices.SortFunc(*l, func(a, b unique.Handle[label]) int { return strings.Compare(a.Value().key, b.Value().key) })
	return b, nil
}

// Msgsize estimates the encoded size.
func (l Labels) Msgsize() int { return msgp.MapHeaderSize + 48*len(l) }
