package store

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// VaultAccessors holds the accessors of the Vault tokens that tasks were given and that may still be valid.
var VaultAccessors = define("vault-accessors", func(a *model.VaultAccessor) string { return a.Accessor }, strings.Compare)

// The indexes of VaultAccessors.
var (
	VaultAccessorsByAlloc = table.By(VaultAccessors, func(a *model.VaultAccessor) model.ID { return a.AllocID }, model.ID.Compare)
	VaultAccessorsByNode  = table.By(VaultAccessors, func(a *model.VaultAccessor) model.ID { return a.NodeID }, model.ID.Compare)
	// EndedVaultAccessors have outlived their allocations.
	EndedVaultAccessors = table.Where(VaultAccessors,
		func(a *model.VaultAccessor) (model.Instant, bool) { return a.EndTime, a.EndTime != 0 }, cmp.Compare[model.Instant])
)

var _ = []*kind{
	command[*RecordVaultAccessor]("vault-accessor.record", NodeState),
	command[*ForgetVaultAccessors]("vault-accessor.forget", NodeState),
}

// The limits on what a node may record.
const (
	maxAccessorBytes     = 1024 // with its namespace
	maxAccessorsForAlloc = 1024
)

// RecordVaultAccessor notes a token that a node got for one of its tasks. It may be repeated.
type RecordVaultAccessor struct{ Accessor model.VaultAccessor }

func (c *RecordVaultAccessor) apply(tx *Tx) error {
	row := c.Accessor
	alloc := Allocs.Get(tx, row.AllocID)
	switch old := VaultAccessors.Get(tx, row.Accessor); {
	case alloc == nil || alloc.NodeID != row.NodeID || alloc.Status.Terminal():
		return model.NotFoundf("this node runs no allocation %s", row.AllocID)
	case row.Accessor == "" || len(row.Accessor)+len(row.Namespace) > maxAccessorBytes:
		return model.Invalidf("an accessor and its namespace have from 1 to %d bytes", maxAccessorBytes)
	case old != nil && old.AllocID != row.AllocID:
		return model.Conflictf("the accessor belongs to another allocation")
	case old != nil:
		return nil
	case len(VaultAccessorsByAlloc.List(tx, row.AllocID)) >= maxAccessorsForAlloc:
		return model.Invalidf("allocation %s has %d Vault tokens, which is the limit", row.AllocID.Short(), maxAccessorsForAlloc)
	}
	for _, task := range alloc.TaskGroup().Tasks {
		if task.Name == row.Task && task.Vault != nil {
			row.EndTime, row.Lost, row.Stamp = 0, false, model.Stamp{}
			VaultAccessors.Put(tx, &row)
			return nil
		}
	}
	return model.Invalidf("allocation %s has no task %.100q with a vault block", row.AllocID.Short(), row.Task)
}

// ForgetVaultAccessors drops the records of tokens that have been revoked or have expired.
type ForgetVaultAccessors struct{ Accessors []string }

func (c *ForgetVaultAccessors) apply(tx *Tx) error {
	for _, accessor := range c.Accessors {
		VaultAccessors.Delete(tx, accessor)
	}
	return nil
}

// endVaultAccessors marks the records of the allocations that have just ended, which may be collected before them.
func endVaultAccessors(tx *Tx) {
	if VaultAccessors.Len(tx) == 0 {
		return
	}
	for _, change := range Allocs.Written(tx) {
		if change.New != nil && !change.New.Status.Terminal() {
			continue
		}
		for _, old := range VaultAccessorsByAlloc.List(tx, change.Row().ID) {
			if old.EndTime == 0 {
				row := *old
				row.EndTime, row.Lost = tx.Now, change.New == nil || change.New.Status == model.AllocLost
				VaultAccessors.Put(tx, &row)
			}
		}
	}
}
