package cli

import (
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func bindingRuleCommands() []command.Command {
	return []command.Command{
		{Name: "acl binding-rule", Summary: "Manage what those who log in are given"},
		{Name: "acl binding-rule create", Define: remote(bindingRuleCreate), Summary: "Make a binding rule"},
		{
			Name: "acl binding-rule delete", Args: "ID", Summary: "Delete a binding rule",
			Define: deleting((*api.Client).ACLBindingRules, "ACL binding rule %s successfully deleted"),
		},
		{Name: "acl binding-rule info", Args: "ID", Define: remote(bindingRuleInfo), Summary: "Show a binding rule"},
		{Name: "acl binding-rule list", Define: remote(bindingRuleList), Summary: "List the binding rules"},
		{Name: "acl binding-rule update", Args: "ID", Define: remote(bindingRuleUpdate), Summary: "Change a binding rule", Help: "What no flag names stays as it is."},
	}
}

func bindingRuleFlags(c *remoteCall) *edits[api.ACLBindingRule] {
	type rule = api.ACLBindingRule
	e := &edits[rule]{remoteCall: c}
	e.text("description", "A `text` for people.", func(b *rule) *string { return &b.Description })
	e.text("auth-method", "The auth `method` that it belongs to.", func(b *rule) *string { return &b.AuthMethod })
	e.text("selector", "An `expression` that picks users. Without one it applies to all.", func(b *rule) *string { return &b.Selector })
	e.text("bind-type", "What `kind` of thing it grants: role, policy or management.", func(b *rule) *string { return &b.BindType })
	e.text("bind-name", "The `name` of the role or policy, which may use ${value.NAME}.", func(b *rule) *string { return &b.BindName })
	return e
}

func bindingRuleCreate(c *remoteCall) func() error {
	edits, show := bindingRuleFlags(c), showing(c, printBindingRule)
	return func() error { return edits.save(new(api.ACLBindingRule), c.api.ACLBindingRules().Create, show) }
}

func bindingRuleUpdate(c *remoteCall) func() error {
	edits, show := bindingRuleFlags(c), showing(c, printBindingRule)
	afresh := c.Flags.Bool("no-merge", false, "Keep nothing but the auth method that the flags do not give.")
	return func() error {
		rule, _, err := c.api.ACLBindingRules().Get(c.nameInURL(), nil)
		if err != nil {
			return err
		}
		if *afresh {
			rule = &api.ACLBindingRule{ID: rule.ID, AuthMethod: rule.AuthMethod}
		}
		return edits.save(rule, c.api.ACLBindingRules().Update, show)
	}
}

func bindingRuleInfo(c *remoteCall) func() error {
	show := showing(c, printBindingRule)
	return func() error { return show.read(c.api.ACLBindingRules().Get(c.nameInURL(), nil)) }
}

func bindingRuleList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.ACLBindingRules().List, bindingRuleTable) }
}

func bindingRuleTable(p *output.Printer, rules []*api.ACLBindingRuleListStub) {
	if len(rules) == 0 {
		p.Linef("No ACL binding rules found")
	}
	output.Table(p, rules, func(r *output.Record, rule *api.ACLBindingRuleListStub) {
		r.Add("ID", rule.ID)
		r.Add("Description", rule.Description)
		r.Add("Auth Method", rule.AuthMethod)
	})
}

func printBindingRule(p *output.Printer, rule *api.ACLBindingRule) {
	p.Fields(func(r *output.Record) {
		r.Add("ID", rule.ID)
		r.Add("Description", rule.Description)
		r.Add("Auth Method", rule.AuthMethod)
		r.Add("Selector", strconv.Quote(rule.Selector))
		r.Add("Bind Type", rule.BindType)
		r.Add("Bind Name", rule.BindName)
		r.Add("Create Time", rule.CreateTime)
		r.Add("Modify Time", rule.ModifyTime)
		r.Add("Create Index", rule.CreateIndex)
		r.Add("Modify Index", rule.ModifyIndex)
	})
}
