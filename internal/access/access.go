// Package access works out from the state what a token of the scheduler's API stands for.
package access

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Nomad's refusals, which scripts match on.
var (
	ErrUnknown = model.Forbiddenf("Permission denied: ACL token not found")
	ErrExpired = model.Forbiddenf("Permission denied: ACL token expired")
)

// Resolve returns the grant of a token. A blocking query that calls it wakes when that may have changed.
func Resolve(s *store.Snapshot, token model.Secret) (*acl.Grant, error) {
	if token == "" {
		return withPolicies(s, &acl.Grant{Kind: acl.Anonymous}, model.AnonymousPolicy), nil
	}
	if id, secret, ok := model.ParseNodeToken(token); ok {
		if node := store.Nodes.Get(s, id); node == nil || !secret.HashesTo(node.SecretHash) {
			return nil, ErrUnknown
		}
		return &acl.Grant{Kind: acl.Node, Node: id}, nil
	}
	if identity.IsJWT(token) {
		return ofWorkload(s, token)
	}
	found := store.ACLTokensBySecret.First(s, token.Hash())
	switch {
	case found == nil:
		return nil, ErrUnknown
	case found.Expired(model.Now()):
		return nil, ErrExpired
	}
	grant := &acl.Grant{Kind: acl.Client, Accessor: found.AccessorID, Name: found.Name, Global: found.Global, Expires: found.ExpirationTime}
	if found.Type == model.ManagementToken {
		grant.Kind = acl.Management
		return grant, nil
	}
	names := slices.Clone(found.Policies)
	for _, link := range found.Roles {
		if role := store.ACLRoles.Get(s, link.ID); role != nil {
			for _, policy := range role.Policies {
				names = append(names, policy.Name)
			}
		}
	}
	return withPolicies(s, grant, names...), nil
}

func ofWorkload(s *store.Snapshot, token model.Secret) (*acl.Grant, error) {
	w, err := identity.Verify(s, token)
	if err != nil {
		return nil, model.Forbiddenf("Permission denied: %w", err)
	}
	return withPolicies(s, &acl.Grant{Kind: acl.Workload, Workload: w, Expires: w.Expires}, boundTo(s, w)...), nil
}

// boundTo names the policies that are bound to a workload.
func boundTo(s *store.Snapshot, w *model.Workload) (names []string) {
	for _, job := range []string{"", w.JobID} {
		for policy := range store.ACLPoliciesByJob.Of(s, model.JobKey{Namespace: w.Namespace, JobID: job}) {
			if to := policy.JobACL; (to.Group == "" || to.Group == w.Group) && (to.Task == "" || to.Task == w.Task) {
				names = append(names, policy.Name)
			}
		}
	}
	return names
}

func withPolicies(s *store.Snapshot, grant *acl.Grant, names ...string) *acl.Grant {
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if row := store.ACLPolicies.Get(s, name); row != nil {
			grant.PolicyNames, grant.Policies = append(grant.PolicyNames, name), append(grant.Policies, remembered(row, parsePolicy))
		}
	}
	return grant
}

func parsePolicy(row *model.ACLPolicy) *acl.Policy {
	policy, err := acl.Parse(row.Rules)
	if err != nil { // written by a newer muster; what it denies is unknown
		return acl.DenyAll()
	}
	return policy
}

// parsedRules holds each row's rules for as long as the row is in memory.
var parsedRules sync.Map

func remembered[Row, Policy any](row *Row, parse func(*Row) Policy) Policy {
	key := weak.Make(row)
	if policy, ok := parsedRules.Load(key); ok {
		return policy.(Policy)
	}
	policy := parse(row)
	if _, known := parsedRules.LoadOrStore(key, policy); !known {
		runtime.AddCleanup(row, func(key weak.Pointer[Row]) { parsedRules.Delete(key) }, key)
	}
	return policy
}
