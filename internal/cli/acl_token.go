package cli

import (
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/model"
)

func aclTokenCommands() []command.Command {
	return []command.Command{
		{Name: "acl token", Summary: "Manage ACL tokens"},
		{Name: "acl token create", Define: remote(tokenCreate), Summary: "Make a token"},
		{Name: "acl token delete", Args: "ACCESSOR", Define: deleting((*api.Client).ACLTokens, "Token %s successfully deleted"), Summary: "Revoke a token"},
		{Name: "acl token info", Args: "ACCESSOR", Define: remote(tokenInfo), Summary: "Show a token, with its secret"},
		{Name: "acl token list", Define: remote(tokenList), Summary: "List the tokens"},
		{Name: "acl token self", Define: remote(tokenSelf), Summary: "Show the token in use"},
		{
			Name: "acl token update", Args: "ACCESSOR", Define: remote(tokenUpdate), Summary: "Change a token",
			Help: "What no flag names stays as it is. Policies or roles that are given replace the token's own.",
		},
	}
}

// tokenFlags defines what may change of a token.
func tokenFlags(c *remoteCall) func(*api.ACLToken) {
	name := c.Flags.String("name", "", "A `name` for people to know it by.")
	kind := c.Flags.String("type", "client", "Its `type`: client, the default, or management.")
	policies := c.Flags.List("policy", "Give it this `policy`. May be repeated.")
	roleIDs := c.Flags.List("role-id", "Give it the role with this `ID`. May be repeated.")
	roleNames := c.Flags.List("role-name", "Give it the role with this `name`. May be repeated.")
	return func(token *api.ACLToken) {
		if c.Flags.Given("name") {
			token.Name = *name
		}
		if c.Flags.Given("type") || token.Type == "" {
			token.Type = *kind
		}
		management := token.Type == string(model.ManagementToken)
		if management || *policies != nil {
			token.Policies = *policies
		}
		if management || *roleIDs != nil || *roleNames != nil {
			token.Roles = nil
		}
		for _, id := range *roleIDs {
			token.Roles = append(token.Roles, &api.ACLTokenRoleLink{ID: id})
		}
		for _, name := range *roleNames {
			token.Roles = append(token.Roles, &api.ACLTokenRoleLink{Name: name})
		}
	}
}

func tokenCreate(c *remoteCall) func() error {
	token, edit, show := new(api.ACLToken), tokenFlags(c), showing(c, printToken)
	c.Flags.BoolVar(&token.Global, "global", false, "Make it good in every region.")
	c.Flags.DurationVar(&token.ExpirationTTL, "ttl", 0, "Expire after this `duration`, instead of never.")
	return func() error {
		edit(token)
		return show.written(c.api.ACLTokens().Create(token, nil))
	}
}

func tokenUpdate(c *remoteCall) func() error {
	edit, show := tokenFlags(c), showing(c, printToken)
	return func() error {
		token, _, err := c.api.ACLTokens().Info(c.nameInURL(), nil)
		if err != nil {
			return err
		}
		edit(token)
		return show.written(c.api.ACLTokens().Update(token, nil))
	}
}

func tokenInfo(c *remoteCall) func() error {
	show := showing(c, printToken)
	return func() error { return show.read(c.api.ACLTokens().Info(c.nameInURL(), nil)) }
}

func tokenSelf(c *remoteCall) func() error {
	show := showing(c, printToken)
	return func() error {
		if c.config.SecretID == "" {
			return errors.New("no token is in use: set -token or NOMAD_TOKEN")
		}
		return show.read(c.api.ACLTokens().Self(nil))
	}
}

func tokenList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.ACLTokens().List, tokenTable) }
}

func tokenTable(p *output.Printer, tokens []*api.ACLTokenListStub) {
	output.Table(p, tokens, func(r *output.Record, token *api.ACLTokenListStub) {
		r.Add("Name", token.Name)
		r.Add("Type", token.Type)
		r.Add("Global", token.Global)
		r.Add("Accessor ID", token.AccessorID)
		r.Add("Expired", token.ExpirationTime != nil && token.ExpirationTime.Before(time.Now()))
	})
}

func printToken(p *output.Printer, token *api.ACLToken) {
	management := token.Type == string(model.ManagementToken)
	p.Fields(func(r *output.Record) {
		r.Add("Accessor ID", token.AccessorID)
		r.Add("Secret ID", token.SecretID)
		r.Add("Name", token.Name)
		r.Add("Type", token.Type)
		r.Add("Global", token.Global)
		r.Add("Create Time", token.CreateTime)
		if token.ExpirationTime == nil {
			r.Add("Expiry Time", "")
		} else {
			r.Add("Expiry Time", token.ExpirationTime)
		}
		r.Add("Create Index", token.CreateIndex)
		r.Add("Modify Index", token.ModifyIndex)
		if management {
			r.Add("Policies", "n/a")
			r.Add("Roles", "n/a")
		} else {
			r.Add("Policies", token.Policies)
		}
	})
	if management {
		return
	}
	p.Heading("Roles")
	if len(token.Roles) == 0 {
		p.Linef("<none>")
	}
	output.Table(p, token.Roles, func(r *output.Record, role *api.ACLTokenRoleLink) {
		r.Add("ID", role.ID)
		r.Add("Name", role.Name)
	})
}
