// Package replicate copies the tables that all regions share from the authoritative region to the others.
//
// A row is deleted only when a whole, successful answer lacks it. One that this region
// still uses is not deleted but handed to the authoritative region, which is how the
// pool of a new node comes to be known everywhere.
package replicate

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A Row is a pointer to a shared value.
type Row[V any] interface {
	*V
	table.Row
	Msgsize() int
}

// A Kind is a shared table, and the commands that change it.
type Kind[V any, R Row[V]] struct {
	Name  string // in paths and the status
	Noun  string // in messages
	Table *table.Table[string, R]
	Key   func(R) string
	// Fixed, if set, picks the rows that each region makes for itself.
	Fixed func(key string) bool
	// Uses says what in this region depends on a row.
	Uses   func(r table.Reader, key string) []string
	Put    func(rows []V, ifAbsent bool) store.Command
	Delete func(keys []string) store.Command
}

// Pools is the node pools.
var Pools = &Kind[model.NodePool, *model.NodePool]{
	Name: "node-pools", Noun: "node pool", Table: store.Pools, Fixed: model.IsBuiltinPool, Uses: store.PoolUses,
	Key: func(pool *model.NodePool) string { return pool.Name },
	Put: func(pools []model.NodePool, ifAbsent bool) store.Command {
		return &store.PutPools{Pools: pools, IfAbsent: ifAbsent}
	},
	Delete: func(names []string) store.Command { return &store.DeletePools{Names: names} },
}

// Namespaces is the namespaces.
var Namespaces = &Kind[model.Namespace, *model.Namespace]{
	Name: "namespaces", Noun: "namespace", Table: store.Namespaces, Uses: store.NamespaceUses,
	Key: func(namespace *model.Namespace) string { return namespace.Name },
	Put: func(namespaces []model.Namespace, ifAbsent bool) store.Command {
		return &store.PutNamespaces{Namespaces: namespaces, IfAbsent: ifAbsent}
	},
	Delete: func(names []string) store.Command { return &store.DeleteNamespaces{Names: names} },
}

// Path is where a region serves its Copy and takes rows that it lacks. It is apart
// from the lists that users read, since those may show a caller only some rows.
func (k *Kind[V, R]) Path() string { return "/v1/operator/replication/" + k.Name }

// A Copy is the whole of a shared table.
type Copy[V any] struct {
	Kind string // so that no other answer passes for an empty table
	Rows []V
}

// Copy reads the table.
func (k *Kind[V, R]) Copy(r table.Reader) Copy[V] {
	whole := Copy[V]{Kind: k.Name}
	for row := range k.Table.All(r) {
		if k.Fixed == nil || !k.Fixed(k.Key(row)) {
			whole.Rows = append(whole.Rows, *row)
		}
	}
	return whole
}
