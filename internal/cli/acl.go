package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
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

// A shower prints what a call of the API returns, as data or as text.
type shower[T any] func(T, error) error

// showing defines -json and -t.
func showing[T any](c *remoteCall, text func(*output.Printer, T)) shower[T] {
	format := c.formatFlags()
	return func(result T, err error) error {
		if err != nil {
			return err
		}
		return printAs(c, format, result, text)
	}
}

func (show shower[T]) read(result T, _ *api.QueryMeta, err error) error    { return show(result, err) }
func (show shower[T]) written(result T, _ *api.WriteMeta, err error) error { return show(result, err) }

// deleting defines a command that deletes the object that its argument names, and then says so.
func deleting[Endpoint interface {
	Delete(string, *api.WriteOptions) (*api.WriteMeta, error)
}](endpoint func(*api.Client) Endpoint, done string) func(*command.Call) func() error {
	return remote(func(c *remoteCall) func() error {
		return func() error {
			if _, err := endpoint(c.api).Delete(c.Args[0], nil); err != nil {
				return err
			}
			c.Out.Linef(done, c.Args[0])
			return nil
		}
	})
}

// edits are the changes that the given flags make to an object, so that creating and updating share their flags.
type edits[T any] struct {
	*remoteCall
	changes []func(*T) error
}

func (e *edits[T]) define(name, usage string, change func(object *T, value string) error) {
	e.Flags.Func(name, usage, e.queue(name, change))
}

func (e *edits[T]) queue(name string, change func(*T, string) error) func(string) error {
	return func(value string) error {
		e.changes = append(e.changes, func(object *T) error {
			if err := change(object, value); err != nil {
				return fmt.Errorf("-%s: %w", name, err)
			}
			return nil
		})
		return nil
	}
}

func (e *edits[T]) text(name, usage string, field func(*T) *string) {
	e.define(name, usage, func(object *T, value string) error { *field(object) = value; return nil })
}

// save makes the changes, writes the object and shows the result.
func (e *edits[T]) save(object *T, write func(*T, *api.WriteOptions) (*T, *api.WriteMeta, error), show shower[*T]) error {
	for _, change := range e.changes {
		if err := change(object); err != nil {
			return err
		}
	}
	return show.written(write(object, nil))
}
