package consulcli

import (
	"cmp"
	"fmt"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

func policyCommands() []command.Command {
	return []command.Command{
		{Name: "acl policy", Summary: "Manage the rules that tokens are given"},
		{
			Name: "acl policy create", Define: remote(policyCreate), Summary: "Make a policy",
			Help: "One named workload/NAMESPACE, workload/NAMESPACE/JOB or workload/* also applies to those tasks.",
		},
		{Name: "acl policy update", Define: remote(policyUpdate), Summary: "Change a policy"},
		{Name: "acl policy read", Define: remote(policyRead), Summary: "Show a policy"},
		{Name: "acl policy list", Define: remote(policyList), Summary: "List the policies"},
		{Name: "acl policy delete", Define: remote(policyDelete), Summary: "Delete a policy"},
	}
}

// A naming is the flags that say which policy or role.
type naming struct{ id, name *string }

func (c *remoteCall) namingFlags() naming {
	return naming{c.Flags.String("id", "", "Its `ID`, or enough of the start."), c.Flags.String("name", "", "Its `name`.")}
}

func (c *remoteCall) policyID(prefix, name string) (string, error) {
	return completeID("policy", prefix, name, func() (links []consul.ACLLink, _ error) {
		policies, _, err := c.api.ACL().PolicyList(c.query())
		for _, policy := range policies {
			links = append(links, consul.ACLLink{ID: policy.ID, Name: policy.Name})
		}
		return links, err
	})
}

func (c *remoteCall) policy(which naming) (*consul.ACLPolicy, error) {
	id, err := c.policyID(*which.id, *which.name)
	if err != nil {
		return nil, err
	}
	policy, _, err := c.api.ACL().PolicyRead(id, c.query())
	return policy, err
}

// policyFlags returns what sets the fields that the command line gives.
func (c *remoteCall) policyFlags() func(*consul.ACLPolicy) error {
	description := c.Flags.String("description", "", "What it is for, as free `text`.")
	rules := c.Flags.String("rules", "", "The `rules` in HCL or JSON, or @FILE, or - for standard input.")
	datacenters := c.Flags.List("valid-datacenter", "Count only in this `datacenter`; repeatable.")
	return func(policy *consul.ACLPolicy) (err error) {
		if c.Flags.Given("description") {
			policy.Description = *description
		}
		if c.Flags.Given("valid-datacenter") {
			policy.Datacenters = *datacenters
		}
		if c.Flags.Given("rules") {
			if policy.Rules, err = c.textOf(*rules); err == nil && *rules != "" && strings.TrimSpace(policy.Rules) == "" {
				c.Warn("the rules are empty, so the policy grants and denies nothing")
			}
		}
		return err
	}
}

func (p *aclPrinter) policy(policy *consul.ACLPolicy) {
	const width = 14
	p.field(width, "ID", policy.ID)
	p.field(width, "Name", policy.Name)
	p.field(width, "Description", policy.Description)
	p.field(width, "Datacenters", strings.Join(policy.Datacenters, ", "))
	p.stamp(width, "", policy.Hash, policy.CreateIndex, policy.ModifyIndex)
	p.Out.Linef("Rules:\n%s", strings.ReplaceAll(policy.Rules, "\t", "  "))
}

func policyCreate(c *remoteCall) func() error {
	name, apply, p := c.Flags.String("name", "", "Its `name`."), c.policyFlags(), c.aclPrinter()
	return func() error {
		policy := &consul.ACLPolicy{Name: *name}
		err := apply(policy)
		if err == nil {
			policy, _, err = c.api.ACL().PolicyCreate(policy, nil)
		}
		return printACL(p, "Failed to create new policy", policy, err, p.policy)
	}
}

func policyUpdate(c *remoteCall) func() error {
	which, apply, p := c.namingFlags(), c.policyFlags(), c.aclPrinter()
	replace := c.Flags.Bool("no-merge", false, "Clear what is not given.")
	return func() error {
		policy, err := c.policy(which)
		if err != nil {
			return err
		}
		if policy.Name = cmp.Or(*which.name, policy.Name); *replace {
			policy = &consul.ACLPolicy{ID: policy.ID, Name: policy.Name}
		}
		if err = apply(policy); err == nil {
			policy, _, err = c.api.ACL().PolicyUpdate(policy, nil)
		}
		return printACL(p, "Error updating policy", policy, err, p.policy)
	}
}

func policyRead(c *remoteCall) func() error {
	which, p := c.namingFlags(), c.aclPrinter()
	return func() error {
		policy, err := c.policy(which)
		return printACL(p, "Error reading policy", policy, err, p.policy)
	}
}

func policyList(c *remoteCall) func() error {
	p := c.aclPrinter()
	return func() error {
		policies, _, err := c.api.ACL().PolicyList(c.query())
		return printACL(p, "Failed to retrieve the policy list", policies, err, func(policies []*consul.ACLPolicyListEntry) {
			const width = 17
			for _, policy := range policies {
				c.Out.Linef("%s:", policy.Name)
				p.field(width, "   ID", policy.ID)
				p.field(width, "   Description", policy.Description)
				p.field(width, "   Datacenters", strings.Join(policy.Datacenters, ", "))
				p.stamp(width, "   ", policy.Hash, policy.CreateIndex, policy.ModifyIndex)
			}
		})
	}
}

func policyDelete(c *remoteCall) func() error {
	which := c.namingFlags()
	return func() error {
		id, err := c.policyID(*which.id, *which.name)
		if err == nil {
			_, err = c.api.ACL().PolicyDelete(id, nil)
		}
		if err != nil {
			return fmt.Errorf("deleting the policy: %w", err)
		}
		c.Out.Linef("Policy %q deleted successfully", id)
		return nil
	}
}
