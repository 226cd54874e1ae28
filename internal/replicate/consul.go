package replicate

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// ConsulPolicies is the policies of Consul's ACLs.
var ConsulPolicies = &Kind[string, model.ConsulPolicy, *model.ConsulPolicy]{
	Name: "consul-policies", Rows: &store.ConsulPolicies.Index, Key: store.ConsulPolicies.KeyOf,
	Put:    func(rows []model.ConsulPolicy) store.Command { return &store.CopyConsulACLs{Policies: rows} },
	Delete: func(ids []string) store.Command { return &store.DeleteConsulACLs{Policies: ids} },
}

// ConsulRoles is their roles.
var ConsulRoles = &Kind[string, model.ConsulRole, *model.ConsulRole]{
	Name: "consul-roles", Rows: &store.ConsulRoles.Index, Key: store.ConsulRoles.KeyOf,
	Put:    func(rows []model.ConsulRole) store.Command { return &store.CopyConsulACLs{Roles: rows} },
	Delete: func(ids []string) store.Command { return &store.DeleteConsulACLs{Roles: ids} },
}

// ConsulTokens is their tokens that are not local.
var ConsulTokens = &Kind[string, model.ConsulToken, *model.ConsulToken]{
	Name: "consul-tokens", Rows: store.GlobalConsulTokens, Key: store.ConsulTokens.KeyOf,
	Put:    func(rows []model.ConsulToken) store.Command { return &store.CopyConsulACLs{Tokens: rows} },
	Delete: func(ids []string) store.Command { return &store.DeleteConsulACLs{Tokens: ids} },
}

// ConfigEntries is Consul's config entries, intentions among them.
var ConfigEntries = &Kind[model.ConfigKey, model.ConfigEntry, *model.ConfigEntry]{
	Name: "config-entries", Rows: &store.ConfigEntries.Index, Key: store.ConfigEntries.KeyOf,
	Put:    func(rows []model.ConfigEntry) store.Command { return &store.PutConfigEntries{Entries: rows} },
	Delete: func(keys []model.ConfigKey) store.Command { return &store.DeleteConfigEntries{Keys: keys} },
}
