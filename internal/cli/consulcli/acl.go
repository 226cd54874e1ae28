package consulcli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

func aclCommands() []command.Command {
	return slices.Concat([]command.Command{
		{Name: "acl", Summary: "Say who may use the catalog, KV and the mesh"},
		{
			Name: "acl bootstrap", Args: "[FILE]", Define: remote(bootstrap), Summary: "Make the first management token",
			Help: "FILE, or - for standard input, holds a UUID to use as its secret.",
		},
		{
			Name: "acl set-agent-token", Args: "TYPE TOKEN", Define: remote(setAgentToken), Summary: "Give an agent one of its own tokens",
			Help: "TYPE is default, agent, recovery, replication, dns or config_file_service_registration. TOKEN may be - for standard input, or @FILE.",
		},
	}, policyCommands(), roleCommands(), tokenCommands())
}

// An aclPrinter prints policies, roles and tokens in Consul's layout, which scripts cut up.
type aclPrinter struct {
	*remoteCall
	json bool
	meta *bool
}

func (c *remoteCall) aclPrinter() *aclPrinter {
	p := &aclPrinter{remoteCall: c, meta: c.Flags.Bool("meta", false, "Show the hash and the indexes too.")}
	c.Flags.Func("format", "Print in this `form`: pretty or json.", func(form string) error {
		if p.json = form == "json"; !p.json && form != "pretty" {
			return errors.New("want pretty or json")
		}
		return nil
	})
	return p
}

func (p *aclPrinter) field(width int, name string, value any) {
	p.Out.Linef("%-*s%v", width, name+":", value)
}

func (p *aclPrinter) stamp(width int, indent string, hash []byte, created, modified uint64) {
	if *p.meta {
		p.field(width, indent+"Hash", fmt.Sprintf("%x", hash))
		p.field(width, indent+"Create Index", created)
		p.field(width, indent+"Modify Index", modified)
	}
}

// printACL prints what a call returned, or says what failed.
func printACL[T any](p *aclPrinter, doing string, value T, err error, pretty func(T)) error {
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", doing, err)
	case p.json:
		return p.Out.JSON(value)
	}
	pretty(value)
	return nil
}

// textOf reads a value that is given as itself, as @FILE, or as - for standard input.
func (c *remoteCall) textOf(value string) (string, error) {
	path, inFile := strings.CutPrefix(value, "@")
	if !inFile && value != "-" {
		return value, nil
	}
	file, err := input.Read(c.Call, path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(file.Body)
	return string(text), err
}

// completeID returns the one ID among the links that starts with prefix, or else that of the one with the name.
func completeID(noun, prefix, name string, list func() ([]consul.ACLLink, error)) (string, error) {
	if len(prefix) == len(model.AnonymousAccessor) {
		return prefix, nil
	}
	if prefix == "" && name == "" {
		return "", fmt.Errorf("say which %s, by its ID or its name", noun)
	}
	links, err := list()
	if err != nil {
		return "", fmt.Errorf("finding the %s: %w", noun, err)
	}
	links = slices.DeleteFunc(links, func(l consul.ACLLink) bool { return !strings.HasPrefix(l.ID, prefix) || prefix == "" && l.Name != name })
	if len(links) != 1 {
		return "", fmt.Errorf("%q matches %d of the %s IDs and names, and must match one", cmp.Or(prefix, name), len(links), noun)
	}
	return links[0].ID, nil
}

func bootstrap(c *remoteCall) func() error {
	p := c.aclPrinter()
	return func() (err error) {
		var secret string
		if len(c.Args) == 1 {
			if secret, err = c.textOf("@" + c.Args[0]); err != nil {
				return err
			}
		}
		token, _, err := c.api.ACL().BootstrapWithToken(strings.TrimSpace(secret))
		return printACL(p, "Failed ACL bootstrapping", token, err, p.token)
	}
}

func setAgentToken(c *remoteCall) func() error {
	return func() error {
		agent := c.api.Agent()
		set := map[string]func(string, *consul.WriteOptions) (*consul.WriteMeta, error){
			"default": agent.UpdateDefaultACLToken, "agent": agent.UpdateAgentACLToken, "replication": agent.UpdateReplicationACLToken,
			"recovery": agent.UpdateAgentRecoveryACLToken, "master": agent.UpdateAgentRecoveryACLToken,
			"dns": agent.UpdateDNSToken, "config_file_service_registration": agent.UpdateConfigFileRegistrationToken,
		}[c.Args[0]]
		if set == nil {
			return errors.New("TYPE must be default, agent, recovery, replication, dns or config_file_service_registration")
		}
		token, err := c.textOf(c.Args[1])
		if err == nil {
			_, err = set(strings.TrimSpace(token), nil)
		}
		if err != nil {
			return fmt.Errorf("setting the token: %w", err)
		}
		c.Out.Linef("ACL token %q set successfully", c.Args[0])
		return nil
	}
}
