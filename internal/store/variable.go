package store

import (
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore VariableOutcome

// The variables, by namespace and path; by the root key that encrypts them; and those that are locked, by their locks' IDs.
var (
	Variables          = define("variables", (*model.Variable).Key, model.VariableKey.Compare)
	VariablesByRootKey = table.By(Variables, func(v *model.Variable) model.ID { return v.KeyID }, model.ID.Compare)
	VariablesByLock    = table.Where(Variables, func(v *model.Variable) (model.ID, bool) { return v.LockID(), v.Lock != nil }, model.ID.Compare)
)

var _ = []*kind{
	command[*PutVariable]("variable.put", Operator),
	command[*DeleteVariable]("variable.delete", Operator),
	command[*UnlockVariable]("variable.unlock", Operator),
	command[*RekeyVariables]("variable.rekey", Operator),
}

// UnderPath is the keys of a namespace's variables whose paths have a prefix.
func UnderPath(namespace, prefix string) table.Span[model.VariableKey] {
	return table.Span[model.VariableKey]{
		From:   model.VariableKey{Namespace: namespace, Path: prefix},
		Within: func(k model.VariableKey) bool { return k.Namespace == namespace && strings.HasPrefix(k.Path, prefix) },
	}
}

// A VariableOutcome is how a command on a variable ended.
type VariableOutcome struct {
	// Conflict says that nothing changed, because of a lock or a failed comparison.
	Conflict bool
	// Variable is the row as the command left it, or nil.
	Variable *model.Variable
}

// mayChange reports whether a writer holds the variable's lock, if there is one, and has seen its latest state.
func mayChange(v *model.Variable, lock model.ID, cas *uint64) bool {
	if v == nil {
		return cas == nil || *cas == 0
	}
	return (v.Lock == nil || v.Lock.ID == lock) && (cas == nil || *cas == v.ModifyIndex)
}

// requireActive refuses a ciphertext that a rotation has overtaken, so that a full one misses nothing.
func requireActive(tx *Tx, id model.ID) error {
	if key := RootKeys.Get(tx, id); key == nil || key.State != model.KeyActive {
		return ErrStale
	}
	return nil
}

// PutVariable creates or replaces a variable, and may take its lock.
type PutVariable struct {
	Key        model.VariableKey
	KeyID      model.ID
	Ciphertext []byte
	KeepItems  bool                // the ciphertext is only for a variable that does not exist yet
	CAS        *uint64             // if set, the ModifyIndex that it must have; 0 for none
	Holder     model.ID            // the lock that the writer claims to hold
	Acquire    *model.VariableLock // the lock to take

	Outcome VariableOutcome `msg:"-"`
}

func (c *PutVariable) apply(tx *Tx) error {
	if Namespaces.Get(tx, c.Key.Namespace) == nil {
		return model.Invalidf("variable %q is in nonexistent namespace %q", c.Key.Path, c.Key.Namespace)
	}
	if err := requireActive(tx, c.KeyID); err != nil {
		return err
	}
	old := Variables.Get(tx, c.Key)
	// A writer whose lock has gone must find out, and not write as anybody may.
	lostLock := c.Acquire == nil && c.Holder != old.LockID()
	if lostLock || !mayChange(old, c.Holder, c.CAS) {
		c.Outcome = VariableOutcome{Conflict: true, Variable: old}
		return nil
	}
	v := &model.Variable{
		Namespace: c.Key.Namespace, Path: c.Key.Path, KeyID: c.KeyID, Ciphertext: c.Ciphertext,
		Lock: c.Acquire, CreateTime: tx.Now, ModifyTime: tx.Now,
	}
	if old != nil {
		if v.CreateTime = old.CreateTime; old.Lock != nil {
			v.Lock = old.Lock
		}
		if c.KeepItems {
			v.KeyID, v.Ciphertext = old.KeyID, old.Ciphertext
		}
	}
	if err := admitVariable(tx, old, v); err != nil {
		return err
	}
	Variables.Put(tx, v)
	c.Outcome.Variable = v
	return nil
}

// DeleteVariable removes a variable that is not locked, if it exists.
type DeleteVariable struct {
	Key model.VariableKey
	CAS *uint64

	Outcome VariableOutcome `msg:"-"`
}

func (c *DeleteVariable) apply(tx *Tx) error {
	if old := Variables.Get(tx, c.Key); !mayChange(old, model.ID{}, c.CAS) {
		c.Outcome = VariableOutcome{Conflict: true, Variable: old}
	} else {
		Variables.Delete(tx, c.Key)
	}
	return nil
}

// UnlockVariable releases a lock, and keeps the items.
type UnlockVariable struct {
	Key    model.VariableKey
	Holder model.ID

	Outcome VariableOutcome `msg:"-"`
}

func (c *UnlockVariable) apply(tx *Tx) error {
	old := Variables.Get(tx, c.Key)
	if old == nil || old.Lock == nil || old.Lock.ID != c.Holder {
		c.Outcome = VariableOutcome{Conflict: true, Variable: old}
		return nil
	}
	v := *old
	v.Lock, v.ModifyTime = nil, tx.Now
	Variables.Put(tx, &v)
	c.Outcome.Variable = &v
	return nil
}

// RekeyVariables moves variables to the active root key. It skips those that have changed meanwhile.
type RekeyVariables struct {
	KeyID     model.ID
	Variables []Rekeyed
}

// Rekeyed is a variable's items as they were at an index, encrypted anew.
type Rekeyed struct {
	Key         model.VariableKey
	ModifyIndex uint64
	Ciphertext  []byte
}

func (c *RekeyVariables) apply(tx *Tx) error {
	if err := requireActive(tx, c.KeyID); err != nil {
		return err
	}
	for _, rekeyed := range c.Variables {
		if old := Variables.Get(tx, rekeyed.Key); old != nil && old.ModifyIndex == rekeyed.ModifyIndex {
			v := *old
			v.KeyID, v.Ciphertext = c.KeyID, rekeyed.Ciphertext
			Variables.Put(tx, &v)
		}
	}
	return nil
}
