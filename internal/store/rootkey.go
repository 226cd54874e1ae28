package store

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// RootKeys holds the keyring by key ID.
var RootKeys = define("root-keys", func(k *model.RootKey) model.ID { return k.ID }, model.ID.Compare)

// The public keys stay, so that the identities of running tasks still verify.
var _ = secretFields(RootKeys, func(k *model.RootKey) { k.Wrappings = nil })

var _ = []*kind{
	command[*AddRootKey]("root-key.add", Operator),
	command[*ActivateRootKey]("root-key.activate", Operator),
	command[*RewrapRootKey]("root-key.rewrap", Operator),
	command[*RemoveRootKey]("root-key.remove", Operator),
}

// RootKeyIn returns the key in that state that is published first, or nil.
func RootKeyIn(r table.Reader, state model.KeyState) (first *model.RootKey) {
	for key := range RootKeys.All(r) {
		if key.State == state && (first == nil || key.PublishTime < first.PublishTime) {
			first = key
		}
	}
	return first
}

// RootKeyUses says what still needs a key that is no longer active.
func RootKeyUses(r table.Reader, key *model.RootKey) (uses []string) {
	if VariablesByRootKey.First(r, key.ID) != nil {
		uses = append(uses, "variables that it encrypts")
	}
	// Signing is not logged, so any allocation that is older than the key's retirement may hold its signature.
	older := table.Span[uint64]{Within: func(created uint64) bool { return created < key.RetireIndex }}
	if some(AllocsByAge.Range(r, older), func(a *model.Alloc) bool { return !a.Status.Terminal() }) {
		uses = append(uses, "live allocations whose identities it may have signed")
	}
	return uses
}

// AddRootKey adds a key, which becomes the active one unless it has a PublishTime.
type AddRootKey struct {
	Key      model.RootKey
	Full     bool      // move every variable to the new key
	Replaces *model.ID // if set, the key that must be the active one; zero for none

	Added *model.RootKey `msg:"-"`
}

func (c *AddRootKey) apply(tx *Tx) error {
	var active model.ID
	if key := RootKeyIn(tx, model.KeyActive); key != nil {
		active = key.ID
	}
	if c.Replaces != nil && *c.Replaces != active {
		return ErrStale
	}
	key := c.Key
	key.State, key.CreateTime = model.KeyPrepublished, tx.Now
	if key.PublishTime == 0 {
		// Whatever leaked the active key leaked those that wait, and nothing has used them yet.
		for waiting := RootKeyIn(tx, model.KeyPrepublished); waiting != nil; waiting = RootKeyIn(tx, model.KeyPrepublished) {
			RootKeys.Delete(tx, waiting.ID)
		}
		activate(tx, key, c.Full)
	} else {
		RootKeys.Put(tx, &key)
	}
	c.Added = RootKeys.Get(tx, key.ID)
	return nil
}

// ActivateRootKey makes a prepublished key the active one.
type ActivateRootKey struct{ ID model.ID }

func (c *ActivateRootKey) apply(tx *Tx) error {
	key := RootKeys.Get(tx, c.ID)
	if key == nil || key.State != model.KeyPrepublished {
		return ErrStale
	}
	activate(tx, *key, false)
	return nil
}

func activate(tx *Tx, key model.RootKey, full bool) {
	for _, other := range slices.Collect(RootKeys.All(tx)) {
		old := *other
		if old.State == model.KeyActive {
			old.State, old.StateTime, old.RetireIndex = model.KeyInactive, tx.Now, tx.Index
		}
		if full && !old.Lost() && VariablesByRootKey.First(tx, old.ID) != nil {
			old.State = model.KeyRekeying
		}
		if old.State != other.State {
			RootKeys.Put(tx, &old)
		}
	}
	key.State, key.StateTime = model.KeyActive, tx.Now
	RootKeys.Put(tx, &key)
}

// finishRekeying makes a key inactive once its last variable has left it, by whatever command.
func finishRekeying(tx *Tx) {
	for _, change := range Variables.Written(tx) {
		if change.Old == nil {
			continue
		}
		if key := RootKeys.Get(tx, change.Old.KeyID); key != nil && key.State == model.KeyRekeying && VariablesByRootKey.First(tx, key.ID) == nil {
			done := *key
			done.State = model.KeyInactive
			RootKeys.Put(tx, &done)
		}
	}
}

// RewrapRootKey hands a key to other providers.
type RewrapRootKey struct {
	ID        model.ID
	Wrappings []model.KeyWrapping
}

func (c *RewrapRootKey) apply(tx *Tx) error {
	old := RootKeys.Get(tx, c.ID)
	if old == nil {
		return ErrStale
	}
	key := *old
	key.Wrappings = c.Wrappings
	RootKeys.Put(tx, &key)
	return nil
}

// RemoveRootKey removes a key that is not the active one.
type RemoveRootKey struct {
	ID    model.ID
	Force bool // even if something needs it
}

func (c *RemoveRootKey) apply(tx *Tx) error {
	key := RootKeys.Get(tx, c.ID)
	switch {
	case key == nil:
		return model.NotFoundf("root key %s not found", c.ID)
	case key.State == model.KeyActive:
		return model.Conflictf("active root key cannot be deleted - call rotate first")
	}
	if uses := RootKeyUses(tx, key); uses != nil && !c.Force {
		return model.Conflictf("root key in use, cannot delete: there are %s", strings.Join(uses, ", and "))
	}
	RootKeys.Delete(tx, c.ID)
	return nil
}
