package replicate

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// ConsulPolicies is the policies of Consul's ACLs.
var ConsulPolicies = &Kind{Name: "consul-policies", rows: rowsIn(&store.ConsulPolicies.Index, store.ConsulPolicies.KeyOf,
	func(rows []model.ConsulPolicy) store.Command { return &store.CopyConsulACLs{Policies: rows} },
	func(ids []string) store.Command { return &store.DeleteConsulACLs{Policies: ids} },
)}

// ConsulRoles is their roles.
var ConsulRoles = &Kind{Name: "consul-roles", rows: rowsIn(&store.ConsulRoles.Index, store.ConsulRoles.KeyOf,
	func(rows []model.ConsulRole) store.Command { return &store.CopyConsulACLs{Roles: rows} },
	func(ids []string) store.Command { return &store.DeleteConsulACLs{Roles: ids} },
)}

// ConsulTokens is their tokens that are not local.
var ConsulTokens = &Kind{Name: "consul-tokens", rows: rowsIn(store.GlobalConsulTokens, store.ConsulTokens.KeyOf,
	func(rows []model.ConsulToken) store.Command { return &store.CopyConsulACLs{Tokens: rows} },
	func(ids []string) store.Command { return &store.DeleteConsulACLs{Tokens: ids} },
)}

// ConfigEntries is Consul's config entries, intentions among them.
var ConfigEntries = &Kind{Name: "config-entries", rows: rowsIn(&store.ConfigEntries.Index, store.ConfigEntries.KeyOf,
	func(rows []model.ConfigEntry) store.Command { return &store.PutConfigEntries{Entries: rows} },
	func(keys []model.ConfigKey) store.Command { return &store.DeleteConfigEntries{Keys: keys} },
)}
