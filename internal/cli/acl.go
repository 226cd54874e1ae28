package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
)

func aclCommands() []command.Command {
	return slices.Concat([]command.Command{
		{Name: "acl", Summary: "Manage who may do what"},
		{
			Name: "acl bootstrap", Args: "[FILE]", Define: remote(aclBootstrap), Summary: "Make the first management token",
			Help: "It works once. FILE, or - for standard input, holds a UUID to use as the secret.",
		},
		{
			Name: "login", Define: remote(login), Summary: "Trade a single sign-on or a JWT for an ACL token",
			Help: "An OIDC method opens the browser; a JWT method takes -login-token.",
		},
	}, aclTokenCommands(), aclPolicyCommands(), aclRoleCommands(), authMethodCommands(), bindingRuleCommands())
}

func aclBootstrap(c *remoteCall) func() error {
	show := showing(c, printToken)
	return func() error {
		var secret string
		if len(c.Args) > 0 {
			file, err := input.ReadSpec(c.Call, c.Args[0])
			if err != nil {
				return err
			}
			if secret = strings.TrimSpace(string(file.Text)); secret == "" {
				return fmt.Errorf("%s is empty", file.Name)
			}
		}
		return show.written(c.api.ACLTokens().BootstrapOpts(secret, nil))
	}
}

// deleting defines a command that deletes the object that its argument names, and then says so.
func deleting[Endpoint interface {
	Delete(string, *api.WriteOptions) (*api.WriteMeta, error)
}](endpoint func(*api.Client) Endpoint, done string) func(*command.Call) func() error {
	return remote(func(c *remoteCall) func() error {
		return func() error {
			if _, err := endpoint(c.api).Delete(c.nameInURL(), nil); err != nil {
				return err
			}
			c.Out.Linef(done, c.Args[0])
			return nil
		}
	})
}
