package store

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Consul's policies and roles, by ID and by name.
var (
	ConsulPolicies       = define("consul-acl-policies", func(p *model.ConsulPolicy) string { return p.ID }, strings.Compare)
	ConsulPoliciesByName = table.By(ConsulPolicies, func(p *model.ConsulPolicy) string { return p.Name }, strings.Compare)
	ConsulRoles          = define("consul-acl-roles", func(r *model.ConsulRole) string { return r.ID }, strings.Compare)
	ConsulRolesByName    = table.By(ConsulRoles, func(r *model.ConsulRole) string { return r.Name }, strings.Compare)
)

var _ = []*kind{
	command[*PutConsulPolicy]("consul-policy.put", Operator),
	command[*PutConsulRole]("consul-role.put", Operator),
	command[*CopyConsulACLs]("consul-acl.copy", Operator),
	command[*DeleteConsulACLs]("consul-acl.delete", Operator),
}

// PutConsulPolicy creates a policy, or updates one. It never brings back one that was deleted meanwhile.
type PutConsulPolicy struct {
	Policy model.ConsulPolicy
	Update bool

	Stored *model.ConsulPolicy `msg:"-"`
}

func (c *PutConsulPolicy) apply(tx *Tx) error {
	policy := new(c.Policy)
	old, namesake := ConsulPolicies.Get(tx, policy.ID), ConsulPoliciesByName.First(tx, policy.Name)
	switch {
	case c.Update && old == nil:
		return model.NotFoundf("cannot find policy %s", policy.ID)
	case namesake != nil && namesake != old:
		return model.Invalidf("Invalid Policy: A Policy with Name %q already exists", policy.Name)
	case old != nil && model.IsBuiltinConsulPolicy(old.ID) && (policy.Rules != old.Rules || len(policy.Datacenters) > 0):
		return model.Invalidf("Changing the Rules or Datacenters of the builtin %s policy is not permitted", old.Name)
	}
	ConsulPolicies.Put(tx, policy)
	c.Stored = policy
	return policy.Validate()
}

// PutConsulRole creates a role, or updates one. It never brings back one that was deleted meanwhile.
type PutConsulRole struct {
	Role   model.ConsulRole
	Update bool

	Stored *model.ConsulRole `msg:"-"`
}

func (c *PutConsulRole) apply(tx *Tx) error {
	role := new(c.Role)
	old, namesake := ConsulRoles.Get(tx, role.ID), ConsulRolesByName.First(tx, role.Name)
	switch {
	case c.Update && old == nil:
		return model.NotFoundf("cannot find role %s", role.ID)
	case namesake != nil && namesake != old:
		return model.Invalidf("Invalid Role: A Role with Name %q already exists", role.Name)
	}
	ConsulRoles.Put(tx, role)
	c.Stored = role
	return role.Validate()
}

// CopyConsulACLs stores rows as they are: the built-in ones, or the primary datacenter's.
// No token takes the place of a local one.
type CopyConsulACLs struct {
	Policies []model.ConsulPolicy `msg:",omitempty"`
	Roles    []model.ConsulRole   `msg:",omitempty"`
	Tokens   []model.ConsulToken  `msg:",omitempty"`
	IfAbsent bool                 `msg:",omitempty"`
}

func (c *CopyConsulACLs) apply(tx *Tx) error {
	for _, policy := range c.Policies {
		if !c.IfAbsent || ConsulPolicies.Get(tx, policy.ID) == nil {
			ConsulPolicies.Put(tx, &policy)
		}
	}
	for _, role := range c.Roles {
		if !c.IfAbsent || ConsulRoles.Get(tx, role.ID) == nil {
			ConsulRoles.Put(tx, &role)
		}
	}
	stays := func(t *model.ConsulToken) bool { return t != nil && (t.Local || c.IfAbsent) }
	for _, token := range c.Tokens {
		if !stays(ConsulTokens.Get(tx, token.AccessorID)) && !stays(ConsulTokensBySecret.First(tx, token.SecretID.Hash())) {
			ConsulTokens.Put(tx, &token)
		}
	}
	return nil
}

// DeleteConsulACLs removes, by ID, those that exist.
type DeleteConsulACLs struct {
	Policies []string `msg:",omitempty"`
	Roles    []string `msg:",omitempty"`
	Tokens   []string `msg:",omitempty"`
}

func (c *DeleteConsulACLs) apply(tx *Tx) error {
	switch {
	case slices.ContainsFunc(c.Policies, model.IsBuiltinConsulPolicy):
		return model.Invalidf("Delete operation not permitted on a builtin policy")
	case slices.Contains(c.Tokens, model.AnonymousAccessor):
		return model.Invalidf("Delete operation not permitted on the anonymous token")
	}
	for _, id := range c.Policies {
		ConsulPolicies.Delete(tx, id)
	}
	for _, id := range c.Roles {
		ConsulRoles.Delete(tx, id)
	}
	for _, accessor := range c.Tokens {
		ConsulTokens.Delete(tx, accessor)
	}
	return nil
}
