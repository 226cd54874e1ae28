package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// A KVPair is an entry of the key-value store.
type KVPair struct {
	LockIndex uint64 `msg:",omitempty"` // how many times it has been locked
	Key       string
	Flags     uint64 `msg:",omitempty"`
	Value     []byte `msg:",omitempty"`
	Session   ID     `json:",omitzero"` // the holder of its lock
	Stamp
}

// A Tombstone remembers when a key was deleted, so that the index of a read that would include it does not fall.
type Tombstone struct {
	Key   string
	Index uint64
	Time  Instant
	Stamp
}

// A LockDelay keeps a key from being locked while its last holder may not yet know that it has lost it.
type LockDelay struct {
	Key   string
	Until Instant
	Stamp
}

// A SessionBehavior is what becomes of the keys that a session holds when it ends.
type SessionBehavior string

// The behaviours.
const (
	ReleaseKeys SessionBehavior = "release"
	DeleteKeys  SessionBehavior = "delete"
)

// A Session holds locks for as long as its node, its checks and its renewals last.
type Session struct {
	ID            ID
	Name          string
	Node          string
	LockDelay     time.Duration
	Behavior      SessionBehavior
	TTL           string // as it was written
	NodeChecks    []string
	ServiceChecks []SessionCheck
	Stamp
}

// A SessionCheck names a check of a service on the session's node.
type SessionCheck struct{ ID string }

// Lease is how long the session lasts without a renewal, or 0 for ever. It is twice
// the TTL, as in Consul, so a client that renews only once a TTL keeps its locks.
func (s *Session) Lease() time.Duration {
	ttl, _ := time.ParseDuration(s.TTL) // checked when the session was made
	return 2 * ttl
}

// A UserEvent is a message for the agents that its filters select.
type UserEvent struct {
	ID            ID
	Name          string
	Payload       []byte `msg:",omitempty"`
	NodeFilter    string
	ServiceFilter string
	TagFilter     string
	Version       int
	LTime         uint64  // counts the events
	Time          Instant `json:"-"`
	Stamp         `json:"-"`
}
