package ui

import (
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/store"
)

// namespaces names those that the user may know of.
func (v *visit) namespaces() (names []string) {
	for namespace := range store.Namespaces.All(v.State) {
		if v.Grant.Sees(namespace.Name) {
			names = append(names, namespace.Name)
		}
	}
	return names
}

// pools names those that the user may know of.
func (v *visit) pools() (names []string) {
	for pool := range store.Pools.All(v.State) {
		if v.Grant.Pool(pool.Name, acl.PoolRead) {
			names = append(names, pool.Name)
		}
	}
	return names
}
