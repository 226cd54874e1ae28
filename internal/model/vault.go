package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// A VaultAccessor is the handle by which a task's Vault token can be revoked. It cannot be used as the token.
type VaultAccessor struct {
	Accessor  string
	Namespace string `msg:",omitempty"` // Vault's
	AllocID   ID
	NodeID    ID
	Task      string
	// TTL is how long the token lasts once it is no longer renewed.
	TTL time.Duration
	// EndTime is when the allocation ended, and Lost whether that was because its node went silent.
	EndTime Instant `msg:",omitempty"`
	Lost    bool    `msg:",omitempty"`
	Stamp
}
