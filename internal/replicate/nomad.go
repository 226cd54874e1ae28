package replicate

import (
	"net/http"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Nomad is the dialect of the Nomad face, which serves the tables in this file.
var Nomad = Dialect{
	TokenHeader: "X-Nomad-Token", IndexHeader: "X-Nomad-Index",
	Address: func(request *http.Request, region string) {
		query := request.URL.Query()
		query.Set("region", region)
		request.URL.RawQuery = query.Encode()
	},
}

// Pools is the node pools.
var Pools = &Kind{
	Name: "node-pools", noun: "node pool", uses: store.PoolUses, fixed: model.IsBuiltinPool,
	rows: rowsIn(&store.Pools.Index, store.Pools.KeyOf,
		func(pools []model.NodePool) store.Command { return &store.PutPools{Pools: pools} },
		func(names []string) store.Command { return &store.DeletePools{Names: names} },
	),
	adopt: ofValues(func(pools []model.NodePool) store.Command { return &store.PutPools{Pools: pools, IfAbsent: true} }),
}

// Namespaces is the namespaces.
var Namespaces = &Kind{
	Name: "namespaces", noun: "namespace", uses: store.NamespaceUses,
	rows: rowsIn(&store.Namespaces.Index, store.Namespaces.KeyOf,
		func(rows []model.Namespace) store.Command {
			return &store.PutNamespaces{Namespaces: rows, Copied: true}
		},
		func(names []string) store.Command { return &store.DeleteNamespaces{Names: names} },
	),
	adopt: ofValues(func(rows []model.Namespace) store.Command {
		return &store.PutNamespaces{Namespaces: rows, IfAbsent: true, Copied: true}
	}),
}

// Quotas is the quotas. Each region counts its own usage.
var Quotas = &Kind{
	Name: "quotas", noun: "quota", uses: store.QuotaUses,
	rows: rowsIn(&store.Quotas.Index, store.Quotas.KeyOf,
		func(quotas []model.Quota) store.Command { return &store.PutQuotas{Quotas: quotas} },
		func(names []string) store.Command { return &store.DeleteQuotas{Names: names} },
	),
	adopt: ofValues(func(quotas []model.Quota) store.Command { return &store.PutQuotas{Quotas: quotas, IfAbsent: true} }),
}

// Policies is the ACL policies.
var Policies = &Kind{Name: "acl-policies", rows: rowsIn(&store.ACLPolicies.Index, store.ACLPolicies.KeyOf,
	func(policies []model.ACLPolicy) store.Command { return &store.PutACLPolicies{Policies: policies} },
	func(names []string) store.Command { return &store.DeleteACLPolicies{Names: names} },
)}

// Roles is the ACL roles.
var Roles = &Kind{Name: "acl-roles", rows: rowsIn(&store.ACLRoles.Index, store.ACLRoles.KeyOf,
	func(roles []model.ACLRole) store.Command { return &store.PutACLRoles{Roles: roles, Copied: true} },
	func(ids []model.ID) store.Command { return &store.DeleteACLRoles{IDs: ids} },
)}

// Tokens is the global ACL tokens.
var Tokens = &Kind{Name: "acl-tokens", rows: rowsIn(store.GlobalACLTokens, store.ACLTokens.KeyOf,
	func(tokens []model.ACLToken) store.Command { return &store.CopyACLTokens{Tokens: tokens} },
	func(ids []model.ID) store.Command { return &store.DeleteACLTokens{AccessorIDs: ids} },
)}

// AuthMethods is the auth methods.
var AuthMethods = &Kind{Name: "acl-auth-methods", rows: rowsIn(&store.AuthMethods.Index, store.AuthMethods.KeyOf,
	func(methods []model.AuthMethod) store.Command {
		return &store.PutAuthMethods{Methods: methods, Copied: true}
	},
	func(names []string) store.Command { return &store.DeleteAuthMethods{Names: names} },
)}

// BindingRules is the binding rules.
var BindingRules = &Kind{Name: "acl-binding-rules", rows: rowsIn(&store.BindingRules.Index, store.BindingRules.KeyOf,
	func(rules []model.BindingRule) store.Command {
		return &store.PutBindingRules{Rules: rules, Copied: true}
	},
	func(ids []model.ID) store.Command { return &store.DeleteBindingRules{IDs: ids} },
)}
