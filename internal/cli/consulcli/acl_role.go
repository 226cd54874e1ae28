package consulcli

import (
	"cmp"
	"fmt"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

func roleCommands() []command.Command {
	return []command.Command{
		{Name: "acl role", Summary: "Manage named sets of policies and identities"},
		{Name: "acl role create", Define: remote(roleCreate), Summary: "Make a role"},
		{Name: "acl role update", Define: remote(roleUpdate), Summary: "Add to a role, or with -no-merge replace it"},
		{Name: "acl role read", Define: remote(roleRead), Summary: "Show a role"},
		{Name: "acl role list", Define: remote(roleList), Summary: "List the roles"},
		{Name: "acl role delete", Define: remote(roleDelete), Summary: "Delete a role"},
	}
}

func ofRole(r *consul.ACLRole) privileges {
	return privileges{&r.Policies, &r.ServiceIdentities, &r.NodeIdentities, &r.TemplatedPolicies}
}

func (c *remoteCall) roleID(prefix, name string) (string, error) {
	return completeID("role", prefix, name, func() (links []consul.ACLLink, _ error) {
		roles, _, err := c.api.ACL().RoleList(c.query())
		for _, role := range roles {
			links = append(links, consul.ACLLink{ID: role.ID, Name: role.Name})
		}
		return links, err
	})
}

func (c *remoteCall) role(which naming) (*consul.ACLRole, error) {
	id, err := c.roleID(*which.id, *which.name)
	if err != nil {
		return nil, err
	}
	role, _, err := c.api.ACL().RoleRead(id, c.query())
	if err == nil && role == nil {
		err = fmt.Errorf("no role has the ID %q", id)
	}
	return role, err
}

func (p *aclPrinter) role(role *consul.ACLRole) {
	const width = 14
	p.field(width, "ID", role.ID)
	p.field(width, "Name", role.Name)
	p.field(width, "Description", role.Description)
	p.stamp(width, "", role.Hash, role.CreateIndex, role.ModifyIndex)
	p.privileges("", ofRole(role), nil)
}

func roleCreate(c *remoteCall) func() error {
	role := new(consul.ACLRole)
	c.Flags.StringVar(&role.Name, "name", "", "Its `name`.")
	c.Flags.StringVar(&role.Description, "description", "", "What it is for, as free `text`.")
	give, p := c.privilegeFlags("", "Give it"), c.aclPrinter()
	return func() error {
		err := give(ofRole(role), true)
		if err == nil {
			role, _, err = c.api.ACL().RoleCreate(role, nil)
		}
		return printACL(p, "Failed to create new role", role, err, p.role)
	}
}

func roleUpdate(c *remoteCall) func() error {
	which, give, p := c.namingFlags(), c.privilegeFlags("", "Give it"), c.aclPrinter()
	description := c.Flags.String("description", "", "What it is for, as free `text`.")
	replace := c.Flags.Bool("no-merge", false, "Clear what is not given.")
	return func() error {
		role, err := c.role(which)
		if err != nil {
			return err
		}
		if role.Name = cmp.Or(*which.name, role.Name); *replace {
			role = &consul.ACLRole{ID: role.ID, Name: role.Name}
		}
		role.Description = cmp.Or(*description, role.Description)
		if err = give(ofRole(role), true); err == nil {
			role, _, err = c.api.ACL().RoleUpdate(role, nil)
		}
		return printACL(p, "Error updating role", role, err, p.role)
	}
}

func roleRead(c *remoteCall) func() error {
	which, p := c.namingFlags(), c.aclPrinter()
	return func() error {
		role, err := c.role(which)
		return printACL(p, "Error reading role", role, err, p.role)
	}
}

func roleList(c *remoteCall) func() error {
	p := c.aclPrinter()
	return func() error {
		roles, _, err := c.api.ACL().RoleList(c.query())
		return printACL(p, "Failed to retrieve the role list", roles, err, func(roles []*consul.ACLRole) {
			const width = 17
			for _, role := range roles {
				c.Out.Linef("%s:", role.Name)
				p.field(width, "   ID", role.ID)
				p.field(width, "   Description", role.Description)
				p.stamp(width, "   ", role.Hash, role.CreateIndex, role.ModifyIndex)
				p.privileges("   ", ofRole(role), nil)
			}
		})
	}
}

func roleDelete(c *remoteCall) func() error {
	which := c.namingFlags()
	return func() error {
		id, err := c.roleID(*which.id, *which.name)
		if err == nil {
			_, err = c.api.ACL().RoleDelete(id, nil)
		}
		if err != nil {
			return fmt.Errorf("deleting the role: %w", err)
		}
		c.Out.Linef("Role %q deleted successfully", id)
		return nil
	}
}
