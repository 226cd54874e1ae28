package consulcli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/model"
)

func tokenCommands() []command.Command {
	return []command.Command{
		{Name: "acl token", Summary: "Manage the secrets that callers show"},
		{Name: "acl token create", Define: remote(tokenCreate), Summary: "Make a token"},
		{
			Name: "acl token update", Define: remote(tokenUpdate), Summary: "Change a token",
			Help: "A list for which nothing is given stays as it is.",
		},
		{Name: "acl token clone", Define: remote(tokenClone), Summary: "Make a token like another"},
		{Name: "acl token read", Define: remote(tokenRead), Summary: "Show a token"},
		{Name: "acl token list", Define: remote(tokenList), Summary: "List the tokens"},
		{Name: "acl token delete", Define: remote(tokenDelete), Summary: "Delete a token"},
	}
}

func ofToken(t *consul.ACLToken) privileges {
	return privileges{&t.Policies, &t.ServiceIdentities, &t.NodeIdentities, &t.TemplatedPolicies}
}

// accessorFlag returns what finds the token that the command line names.
func (c *remoteCall) accessorFlag() func() (string, error) {
	prefix := c.Flags.String("accessor-id", "", "Its accessor `ID`, or enough of the start, or \"anonymous\".")
	c.Flags.StringVar(prefix, "id", "", "")
	return func() (string, error) {
		switch *prefix {
		case "":
			return "", errors.New("say which token, with -accessor-id")
		case "anonymous":
			return model.AnonymousAccessor, nil
		}
		return completeID("token", *prefix, "", func() (links []consul.ACLLink, _ error) {
			tokens, _, err := c.api.ACL().TokenList(c.query())
			for _, token := range tokens {
				links = append(links, consul.ACLLink{ID: token.AccessorID})
			}
			return links, err
		})
	}
}

// tokenFlags is privilegeFlags, with roles.
func (c *remoteCall) tokenFlags(prefix, verb string) func(to *consul.ACLToken, add bool) error {
	give, roles := c.privilegeFlags(prefix, verb), c.linkFlags(prefix+"role", verb+" the role", c.roleID)
	return func(to *consul.ACLToken, add bool) error {
		links, err := roles()
		assign(&to.Roles, links, add)
		return errors.Join(err, give(ofToken(to), add))
	}
}

func (p *aclPrinter) token(token *consul.ACLToken) {
	const width = 18
	p.field(width, "AccessorID", token.AccessorID)
	p.field(width, "SecretID", token.SecretID)
	p.field(width, "Description", token.Description)
	p.field(width, "Local", token.Local)
	p.field(width, "Create Time", token.CreateTime)
	if token.ExpirationTime != nil {
		p.field(width, "Expiration Time", *token.ExpirationTime)
	}
	p.stamp(width, "", token.Hash, token.CreateIndex, token.ModifyIndex)
	p.privileges("", ofToken(token), token.Roles)
}

func tokenCreate(c *remoteCall) func() error {
	token := new(consul.ACLToken)
	c.Flags.StringVar(&token.AccessorID, "accessor", "", "Use this `UUID` as its accessor.")
	c.Flags.StringVar(&token.SecretID, "secret", "", "Use this `UUID` as its secret.")
	c.Flags.StringVar(&token.Description, "description", "", "What it is for, as free `text`.")
	c.Flags.BoolVar(&token.Local, "local", false, "Keep it to this datacenter.")
	c.Flags.DurationVar(&token.ExpirationTTL, "expires-ttl", 0, "Expire after this `duration`, from 1m to 24h.")
	give, p := c.tokenFlags("", "Give it"), c.aclPrinter()
	return func() error {
		err := give(token, true)
		if err == nil {
			token, _, err = c.api.ACL().TokenCreate(token, nil)
		}
		return printACL(p, "Failed to create new token", token, err, p.token)
	}
}

func tokenUpdate(c *remoteCall) func() error {
	accessor, p := c.accessorFlag(), c.aclPrinter()
	description := c.Flags.String("description", "", "What it is for, as free `text`.")
	replace, add := c.tokenFlags("", "Have only"), c.tokenFlags("append-", "Add")
	// The older way to add: each keeps the list that the plain flags would replace.
	merge := func(list string) *bool { return c.Flags.Bool("merge-"+list, false, "") }
	policies, roles, services, nodes := merge("policies"), merge("roles"), merge("service-identities"), merge("node-identities")
	return func() error {
		id, err := accessor()
		if err != nil {
			return err
		}
		token, _, err := c.api.ACL().TokenRead(id, nil)
		if err != nil {
			return fmt.Errorf("reading the token: %w", err)
		}
		old := *token
		token.Description = cmp.Or(*description, token.Description)
		if err = errors.Join(replace(token, false), add(token, true)); err == nil {
			keepIf(*policies, &token.Policies, old.Policies)
			keepIf(*roles, &token.Roles, old.Roles)
			keepIf(*services, &token.ServiceIdentities, old.ServiceIdentities)
			keepIf(*nodes, &token.NodeIdentities, old.NodeIdentities)
			token, _, err = c.api.ACL().TokenUpdate(token, nil)
		}
		return printACL(p, "Failed to update token", token, err, p.token)
	}
}

// keepIf may repeat an element, which the server does not mind.
func keepIf[T any](keep bool, list *[]T, old []T) {
	if keep {
		*list = slices.Concat(old, *list)
	}
}

func tokenClone(c *remoteCall) func() error {
	accessor, p := c.accessorFlag(), c.aclPrinter()
	description := c.Flags.String("description", "", "What the new one is for, as free `text`.")
	return func() error {
		id, err := accessor()
		if err != nil {
			return err
		}
		token, _, err := c.api.ACL().TokenClone(id, *description, nil)
		return printACL(p, "Error cloning token", token, err, p.token)
	}
}

func tokenRead(c *remoteCall) func() error {
	accessor, p := c.accessorFlag(), c.aclPrinter()
	self := c.Flags.Bool("self", false, "Show the token that this command is run with.")
	expanded := c.Flags.Bool("expanded", false, "Show the rules of its policies too.")
	return func() error {
		const failed = "Error reading token"
		if *self {
			token, _, err := c.api.ACL().TokenReadSelf(c.query())
			if err != nil || !*expanded {
				return printACL(p, failed, token, err, p.token)
			}
			accessor = func() (string, error) { return token.AccessorID, nil }
		}
		id, err := accessor()
		if err != nil {
			return err
		}
		if !*expanded {
			token, _, err := c.api.ACL().TokenRead(id, c.query())
			return printACL(p, failed, token, err, p.token)
		}
		token, _, err := c.api.ACL().TokenReadExpanded(id, c.query())
		return printACL(p, failed, token, err, func(token *consul.ACLTokenExpanded) {
			p.token(&token.ACLToken)
			for _, policy := range token.ExpandedPolicies {
				c.Out.Linef("")
				p.policy(&policy)
			}
		})
	}
}

func tokenList(c *remoteCall) func() error {
	p := c.aclPrinter()
	return func() error {
		var tokens []*consul.ACLToken // which is the shape of the list's entries too
		_, err := c.api.Raw().Query("/v1/acl/tokens", &tokens, c.query())
		return printACL(p, "Failed to retrieve the token list", tokens, err, func(tokens []*consul.ACLToken) {
			for i, token := range tokens {
				if i > 0 {
					c.Out.Linef("")
				}
				p.token(token)
			}
		})
	}
}

func tokenDelete(c *remoteCall) func() error {
	accessor := c.accessorFlag()
	return func() error {
		id, err := accessor()
		if err == nil {
			_, err = c.api.ACL().TokenDelete(id, nil)
		}
		if err != nil {
			return fmt.Errorf("deleting the token: %w", err)
		}
		c.Out.Linef("Token %q deleted successfully", id)
		return nil
	}
}
