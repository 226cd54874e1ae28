package model

import (
	"cmp"
	"strings"
	"time"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore VariableItems

// The limits of a variable and of its lock.
const (
	MaxVariablePath = 128
	MaxVariableSize = 64 << 10 // the sum of its keys and values

	DefaultLockTTL   = 15 * time.Second
	DefaultLockDelay = 15 * time.Second
	MinLockTTL       = 10 * time.Second
	MaxLockTTL       = 24 * time.Hour
)

// A VariableKey names a variable.
type VariableKey struct{ Namespace, Path string }

// Compare orders keys by namespace and then path.
func (k VariableKey) Compare(other VariableKey) int {
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Path, other.Path))
}

// Binding is what a variable's ciphertext is bound to, so that it decrypts nowhere else.
func (k VariableKey) Binding() []byte { return []byte("variable\x00" + k.Namespace + "\x00" + k.Path) }

// Validate refuses a path that no variable may have.
func (k VariableKey) Validate() error {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_~/", r)
	}
	parts := strings.Split(k.Path, "/")
	switch {
	case k.Namespace == "*":
		return Invalidf(`a variable cannot be in the wildcard namespace "*"`)
	case k.Path == "":
		return Invalidf("missing variable path")
	case len(k.Path) > MaxVariablePath:
		return Invalidf("invalid path: it has %d bytes, and the limit is %d", len(k.Path), MaxVariablePath)
	case strings.ContainsFunc(k.Path, foreign):
		return Invalidf("invalid path %q: use only letters, digits and - _ ~ /", k.Path)
	case parts[0] != "nomad", len(parts) > 1 && parts[1] == "jobs", len(parts) == 3 && parts[1] == "job-templates":
		return nil
	}
	return Invalidf(`invalid path %q: "nomad" is a reserved directory, which has only "nomad/jobs", what is below that, and "nomad/job-templates/NAME"`, k.Path)
}

// VariableItems is what a variable holds.
type VariableItems map[string]string

// Validate refuses items that are too large. Its errors quote none of them.
func (items VariableItems) Validate() error {
	size := 0
	for key, value := range items {
		size += len(key) + len(value)
	}
	if size > MaxVariableSize {
		return Invalidf("variables are limited to 64KiB in total size, and this one has %d bytes", size)
	}
	return nil
}

// A Variable is a set of items, encrypted.
type Variable struct {
	Namespace  string
	Path       string
	KeyID      ID     // of the root key
	Ciphertext []byte `json:"-"`
	Lock       *VariableLock
	CreateTime Instant
	ModifyTime Instant
	Stamp
}

// Key names the variable.
func (v *Variable) Key() VariableKey { return VariableKey{v.Namespace, v.Path} }

// LockID is the ID of the variable's lock, or zero if it has none.
func (v *Variable) LockID() ID {
	if v == nil || v.Lock == nil {
		return ID{}
	}
	return v.Lock.ID
}

// A VariableLock keeps all but its holder from changing a variable.
type VariableLock struct {
	ID ID
	// TTL is how long the lock lasts unless it is renewed.
	TTL time.Duration
	// LockDelay is how long after that nobody can take it, while its holder finds out.
	LockDelay time.Duration
}

// Validate refuses times that are out of range.
func (l *VariableLock) Validate() error {
	switch {
	case l.TTL < 0 || l.LockDelay < 0:
		return Invalidf("a lock's TTL and LockDelay cannot be negative")
	case l.TTL < MinLockTTL || l.TTL > MaxLockTTL:
		return Invalidf("TTL must be between 10 seconds and 24 hours")
	case l.LockDelay > MaxLockTTL:
		return Invalidf("LockDelay must be at most 24 hours")
	}
	return nil
}
