package store

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// ACLPolicies holds the policies by name.
var ACLPolicies = define("acl-policies", func(p *model.ACLPolicy) string { return p.Name }, strings.Compare)

// ACLPoliciesByJob has those that are given to workloads. One for a whole namespace has an empty JobID.
var ACLPoliciesByJob = table.Where(ACLPolicies, func(p *model.ACLPolicy) (model.JobKey, bool) {
	if p.JobACL == nil || p.JobACL.Namespace == "" {
		return model.JobKey{}, false
	}
	return model.JobKey{Namespace: p.JobACL.Namespace, JobID: p.JobACL.JobID}, true
}, model.JobKey.Compare)

// ACLRoles holds the roles by ID.
var ACLRoles = define("acl-roles", func(r *model.ACLRole) model.ID { return r.ID }, model.ID.Compare)

// ACLRolesByName finds one by its name.
var ACLRolesByName = table.By(ACLRoles, func(r *model.ACLRole) string { return r.Name }, strings.Compare)

var _ = []*kind{
	command[*PutACLPolicies]("acl-policy.put", Operator),
	command[*DeleteACLPolicies]("acl-policy.delete", Operator),
	command[*PutACLRoles]("acl-role.put", Operator),
	command[*DeleteACLRoles]("acl-role.delete", Operator),
}

// PutACLPolicies creates or replaces policies, whose rules the proposer has checked.
type PutACLPolicies struct{ Policies []model.ACLPolicy }

func (c *PutACLPolicies) apply(tx *Tx) error {
	for _, policy := range c.Policies {
		if err := policy.Validate(); err != nil {
			return err
		}
		ACLPolicies.Put(tx, &policy)
	}
	return nil
}

// DeleteACLPolicies removes those that exist. Tokens and roles go on naming them.
type DeleteACLPolicies struct{ Names []string }

func (c *DeleteACLPolicies) apply(tx *Tx) error { return deleteEach(tx, ACLPolicies, c.Names) }

func deleteEach[K comparable, R table.Row](tx *Tx, t *table.Table[K, R], keys []K) error {
	for _, key := range keys {
		t.Delete(tx, key)
	}
	return nil
}

// PutACLRoles creates or replaces roles.
type PutACLRoles struct {
	Roles []model.ACLRole
	// Copied says that the authoritative region has checked them against rows that may have yet to arrive.
	Copied bool `msg:",omitempty"`
	// Existing refuses to create one, so that an update never undoes a deletion.
	Existing bool `msg:",omitempty"`
}

func (c *PutACLRoles) apply(tx *Tx) error {
	for _, role := range c.Roles {
		if c.Existing && ACLRoles.Get(tx, role.ID) == nil {
			return model.Invalidf("cannot find role %s", role.ID)
		}
		if !c.Copied {
			if err := checkRole(tx, &role); err != nil {
				return err
			}
		}
		ACLRoles.Put(tx, &role)
	}
	return nil
}

func checkRole(tx *Tx, role *model.ACLRole) error {
	if other := ACLRolesByName.First(tx, role.Name); other != nil && other.ID != role.ID {
		return model.Invalidf("role with name %s already exists", role.Name)
	}
	for _, link := range role.Policies {
		if ACLPolicies.Get(tx, link.Name) == nil {
			return model.Invalidf("cannot find policy %s", link.Name)
		}
	}
	return role.Validate()
}

// DeleteACLRoles removes those that exist.
type DeleteACLRoles struct{ IDs []model.ID }

func (c *DeleteACLRoles) apply(tx *Tx) error { return deleteEach(tx, ACLRoles, c.IDs) }

// PolicyNames lists the policies that a token names itself or through its roles, sorted.
func PolicyNames(r table.Reader, token *model.ACLToken) []string {
	names := slices.Clone(token.Policies)
	for _, link := range token.Roles {
		if role := ACLRoles.Get(r, link.ID); role != nil {
			for _, policy := range role.Policies {
				names = append(names, policy.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
