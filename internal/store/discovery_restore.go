package store

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore discoveryTable

// discoveryPrefix starts the names of the tables that a Consul snapshot holds.
const discoveryPrefix = "consul-"

// A discoveryTable is one of those, whatever its types.
type discoveryTable struct {
	load    func(to *table.Tx, from *Snapshot)
	replace func(to *Tx, from *Snapshot)
}

var discoveryTables []discoveryTable

func addDiscoveryTable[K comparable, R table.Row](t *table.Table[K, R]) {
	discoveryTables = append(discoveryTables, discoveryTable{
		load: func(to *table.Tx, from *Snapshot) {
			for row := range t.All(from) {
				if !ofJob(row) {
					t.Load(to, row)
				}
			}
		},
		replace: func(to *Tx, from *Snapshot) {
			for _, row := range slices.Collect(t.All(to)) {
				if key := t.KeyOf(row); !ofJob(row) && !table.Exists(t.Get(from, key)) {
					t.Delete(to, key)
				}
			}
			for row := range t.All(from) {
				if present := t.Get(to, t.KeyOf(row)); ofJob(row) || table.Exists(present) && ofJob(present) {
					continue
				}
				create, _ := row.Indexes()
				created := *create
				t.Put(to, row)
				*create = min(created, to.Index)
			}
		},
	})
}

// ofJob reports whether a row follows from an allocation. Those are the scheduler's, and are neither saved nor replaced.
func ofJob(row any) bool {
	switch row := row.(type) {
	case *model.CatalogService:
		return row.Job != nil
	case *model.CatalogCheck:
		return row.Job != nil
	case *model.ConsulToken:
		return row.Task != nil
	}
	return false
}

// DiscoveryOf returns the part of a state that a Consul snapshot holds.
func DiscoveryOf(state *Snapshot) *Snapshot {
	part := New()
	_ = part.Restore(func(tx *table.Tx) error { // only this function could fail it
		tx.Index = state.Index
		for _, t := range discoveryTables {
			t.load(tx, state)
		}
		return nil
	})
	return part.Snapshot()
}

// RestoreParts holds the pieces of the one restore that is under way. They are in
// the state, so that a server which catches up from a snapshot has them too.
var RestoreParts = define("restore-parts", func(p *model.RestorePart) int { return p.Number }, cmp.Compare)

var _ = secretRows(RestoreParts)

var _ = []*kind{
	command[*StageRestore]("discovery.stage", Operator),
	command[*FinishRestore]("discovery.restore", Operator),
	command[*AbandonRestore]("discovery.abandon", Operator),
}

var errRestoreOvertaken = model.Conflictf("nothing was restored: an election or another restore came between")

// StageRestore adds a piece. The first of a restore ends any other.
type StageRestore struct{ Part model.RestorePart }

func (c *StageRestore) apply(tx *Tx) error {
	if c.Part.Number == 0 {
		dropRestoreParts(tx)
	} else if last := RestoreParts.Get(tx, c.Part.Number-1); last == nil || last.Restore != c.Part.Restore {
		return errRestoreOvertaken
	}
	RestoreParts.Put(tx, new(c.Part))
	return nil
}

// AbandonRestore drops the pieces of a restore, or with no ID those of any.
type AbandonRestore struct{ ID model.ID }

func (c *AbandonRestore) apply(tx *Tx) error {
	if first := RestoreParts.Get(tx, 0); first != nil && (c.ID.IsZero() || c.ID == first.Restore) {
		dropRestoreParts(tx)
	}
	return nil
}

func dropRestoreParts(tx *Tx) {
	for _, part := range slices.Collect(RestoreParts.All(tx)) {
		RestoreParts.Delete(tx, part.Number)
	}
}

// FinishRestore replaces Consul's tables, all at once, with the saved snapshot that the pieces make up.
type FinishRestore struct{ ID model.ID }

func (c *FinishRestore) apply(tx *Tx) error {
	if first := RestoreParts.Get(tx, 0); first == nil || first.Restore != c.ID {
		return errRestoreOvertaken
	}
	var pieces []io.Reader
	for part := range RestoreParts.All(tx) {
		pieces = append(pieces, bytes.NewReader(part.Data))
	}
	saved := New()
	if err := saved.Load(io.MultiReader(pieces...)); err != nil {
		return err
	}
	dropRestoreParts(tx)
	for _, t := range discoveryTables {
		t.replace(tx, saved.Snapshot())
	}
	// Which agents there are, and how they are, is a matter of the present.
	for _, node := range slices.Collect(CatalogNodes.All(tx)) {
		if !listAgent(tx, node.Name) && CatalogChecks.Get(tx, model.On(node.Name, model.SerfHealth)) != nil {
			deleteCatalogNode(tx, node.Name)
		}
	}
	for _, change := range CatalogNodes.Written(tx) {
		if change.New == nil {
			listAgent(tx, change.Old.Name)
		}
	}
	for _, change := range KV.Written(tx) {
		if key := change.Row().Key; change.New == nil {
			Tombstones.Put(tx, &model.Tombstone{Key: key, Index: tx.Index, Time: tx.Now})
		} else {
			Tombstones.Delete(tx, key)
		}
	}
	return nil
}
