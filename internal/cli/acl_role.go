package cli

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func aclRoleCommands() []command.Command {
	return []command.Command{
		{Name: "acl role", Summary: "Manage ACL roles, which are sets of policies"},
		{Name: "acl role create", Define: remote(roleCreate), Summary: "Make a role"},
		{Name: "acl role delete", Args: "ID", Define: deleting((*api.Client).ACLRoles, "ACL role %s successfully deleted"), Summary: "Delete a role"},
		{Name: "acl role info", Args: "ID", Define: remote(roleInfo), Summary: "Show a role"},
		{Name: "acl role list", Define: remote(roleList), Summary: "List the roles"},
		{Name: "acl role update", Args: "ID", Define: remote(roleUpdate), Summary: "Change a role", Help: "Policies are added to those that it has."},
	}
}

func roleFlags(c *remoteCall) *edits[api.ACLRole] {
	e := &edits[api.ACLRole]{remoteCall: c}
	e.text("name", "Its `name`.", func(role *api.ACLRole) *string { return &role.Name })
	e.text("description", "A `text` for people.", func(role *api.ACLRole) *string { return &role.Description })
	e.define("policy", "Give it this `policy`. May be repeated.", func(role *api.ACLRole, name string) error {
		role.Policies = append(role.Policies, &api.ACLRolePolicyLink{Name: name})
		return nil
	})
	return e
}

func roleCreate(c *remoteCall) func() error {
	edits, show := roleFlags(c), showing(c, printRole)
	return func() error { return edits.save(new(api.ACLRole), c.api.ACLRoles().Create, show) }
}

func roleUpdate(c *remoteCall) func() error {
	edits, show := roleFlags(c), showing(c, printRole)
	afresh := c.Flags.Bool("no-merge", false, "Keep nothing that the flags do not give.")
	return func() error {
		role, _, err := c.api.ACLRoles().Get(c.nameInURL(), nil)
		if err != nil {
			return err
		}
		if *afresh {
			role = &api.ACLRole{ID: role.ID}
		}
		return edits.save(role, c.api.ACLRoles().Update, show)
	}
}

func roleInfo(c *remoteCall) func() error {
	byName, show := c.Flags.Bool("by-name", false, "Take the argument as the role's name."), showing(c, printRole)
	return func() error {
		if *byName {
			return show.read(c.api.ACLRoles().GetByName(c.nameInURL(), nil))
		}
		return show.read(c.api.ACLRoles().Get(c.nameInURL(), nil))
	}
}

func roleList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.ACLRoles().List, roleTable) }
}

func roleTable(p *output.Printer, roles []*api.ACLRoleListStub) {
	if len(roles) == 0 {
		p.Linef("No ACL roles found")
	}
	output.Table(p, roles, func(r *output.Record, role *api.ACLRoleListStub) { describeRole(r, (*api.ACLRole)(role)) })
}

func printRole(p *output.Printer, role *api.ACLRole) {
	p.Fields(func(r *output.Record) {
		describeRole(r, role)
		r.Add("Create Index", role.CreateIndex)
		r.Add("Modify Index", role.ModifyIndex)
	})
}

func describeRole(r *output.Record, role *api.ACLRole) {
	var policies []string
	for _, link := range role.Policies {
		policies = append(policies, link.Name)
	}
	r.Add("ID", role.ID)
	r.Add("Name", role.Name)
	r.Add("Description", role.Description)
	r.Add("Policies", strings.Join(policies, ","))
}
