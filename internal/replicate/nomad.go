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
var Pools = &Kind[string, model.NodePool, *model.NodePool]{
	Name: "node-pools", Noun: "node pool", Rows: &store.Pools.Index, Fixed: model.IsBuiltinPool, Uses: store.PoolUses,
	Key:    func(pool *model.NodePool) string { return pool.Name },
	Put:    func(pools []model.NodePool) store.Command { return &store.PutPools{Pools: pools} },
	Adopt:  func(pools []model.NodePool) store.Command { return &store.PutPools{Pools: pools, IfAbsent: true} },
	Delete: func(names []string) store.Command { return &store.DeletePools{Names: names} },
}

// Namespaces is the namespaces.
var Namespaces = &Kind[string, model.Namespace, *model.Namespace]{
	Name: "namespaces", Noun: "namespace", Rows: &store.Namespaces.Index, Uses: store.NamespaceUses,
	Key: func(namespace *model.Namespace) string { return namespace.Name },
	Put: func(rows []model.Namespace) store.Command {
		return &store.PutNamespaces{Namespaces: rows, Copied: true}
	},
	Adopt: func(rows []model.Namespace) store.Command {
		return &store.PutNamespaces{Namespaces: rows, IfAbsent: true, Copied: true}
	},
	Delete: func(names []string) store.Command { return &store.DeleteNamespaces{Names: names} },
}

// Quotas is the quotas. Each region counts its own usage.
var Quotas = &Kind[string, model.Quota, *model.Quota]{
	Name: "quotas", Noun: "quota", Rows: &store.Quotas.Index, Uses: store.QuotaUses,
	Key:    func(quota *model.Quota) string { return quota.Name },
	Put:    func(quotas []model.Quota) store.Command { return &store.PutQuotas{Quotas: quotas} },
	Adopt:  func(quotas []model.Quota) store.Command { return &store.PutQuotas{Quotas: quotas, IfAbsent: true} },
	Delete: func(names []string) store.Command { return &store.DeleteQuotas{Names: names} },
}

// Policies is the ACL policies.
var Policies = &Kind[string, model.ACLPolicy, *model.ACLPolicy]{
	Name: "acl-policies", Rows: &store.ACLPolicies.Index,
	Key:    func(policy *model.ACLPolicy) string { return policy.Name },
	Put:    func(policies []model.ACLPolicy) store.Command { return &store.PutACLPolicies{Policies: policies} },
	Delete: func(names []string) store.Command { return &store.DeleteACLPolicies{Names: names} },
}

// Roles is the ACL roles.
var Roles = &Kind[model.ID, model.ACLRole, *model.ACLRole]{
	Name: "acl-roles", Rows: &store.ACLRoles.Index,
	Key:    func(role *model.ACLRole) model.ID { return role.ID },
	Put:    func(roles []model.ACLRole) store.Command { return &store.PutACLRoles{Roles: roles, Copied: true} },
	Delete: func(ids []model.ID) store.Command { return &store.DeleteACLRoles{IDs: ids} },
}

// Tokens is the global ACL tokens.
var Tokens = &Kind[model.ID, model.ACLToken, *model.ACLToken]{
	Name: "acl-tokens", Rows: store.GlobalACLTokens,
	Key:    func(token *model.ACLToken) model.ID { return token.AccessorID },
	Put:    func(tokens []model.ACLToken) store.Command { return &store.CopyACLTokens{Tokens: tokens} },
	Delete: func(ids []model.ID) store.Command { return &store.DeleteACLTokens{AccessorIDs: ids} },
}

// AuthMethods is the auth methods.
var AuthMethods = &Kind[string, model.AuthMethod, *model.AuthMethod]{
	Name: "acl-auth-methods", Rows: &store.AuthMethods.Index,
	Key: func(method *model.AuthMethod) string { return method.Name },
	Put: func(methods []model.AuthMethod) store.Command {
		return &store.PutAuthMethods{Methods: methods, Copied: true}
	},
	Delete: func(names []string) store.Command { return &store.DeleteAuthMethods{Names: names} },
}

// BindingRules is the binding rules.
var BindingRules = &Kind[model.ID, model.BindingRule, *model.BindingRule]{
	Name: "acl-binding-rules", Rows: &store.BindingRules.Index,
	Key: func(rule *model.BindingRule) model.ID { return rule.ID },
	Put: func(rules []model.BindingRule) store.Command {
		return &store.PutBindingRules{Rules: rules, Copied: true}
	},
	Delete: func(ids []model.ID) store.Command { return &store.DeleteBindingRules{IDs: ids} },
}
