package cli

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/model"
)

func authMethodCommands() []command.Command {
	return []command.Command{
		{Name: "acl auth-method", Summary: "Manage the ways of logging in"},
		{Name: "acl auth-method create", Define: remote(authMethodCreate), Summary: "Make an auth method"},
		{
			Name: "acl auth-method delete", Args: "NAME", Define: deleting((*api.Client).ACLAuthMethods, "ACL auth method %s successfully deleted"),
			Summary: "Delete an auth method and its binding rules", Help: "The tokens that it has made last until they expire.",
		},
		{Name: "acl auth-method info", Args: "NAME", Define: remote(authMethodInfo), Summary: "Show an auth method"},
		{Name: "acl auth-method list", Define: remote(authMethodList), Summary: "List the auth methods"},
		{Name: "acl auth-method update", Args: "NAME", Define: remote(authMethodUpdate), Summary: "Change an auth method", Help: "What no flag names stays as it is."},
	}
}

func authMethodFlags(c *remoteCall) *edits[api.ACLAuthMethod] {
	type method = api.ACLAuthMethod
	e := &edits[method]{remoteCall: c}
	e.define("type", "Its `type`: OIDC or JWT.", func(m *method, value string) error { m.Type = strings.ToUpper(value); return nil })
	e.text("token-locality", "The `kind` of token that it makes: local or global.", func(m *method) *string { return &m.TokenLocality })
	e.text("token-name-format", "A `template` for their names.", func(m *method) *string { return &m.TokenNameFormat })
	e.define("max-token-ttl", "They expire after this `duration`.", func(m *method, value string) (err error) {
		m.MaxTokenTTL, err = time.ParseDuration(value)
		return err
	})
	e.define("config", "Its configuration as `JSON`, or @FILE, or - for standard input.", func(m *method, value string) (err error) {
		m.Config, err = readAuthConfig(c.Call, value)
		return err
	})
	c.Flags.BoolFunc("default", "Use it for a login that names none.", e.queue("default", func(m *method, value string) (err error) {
		m.Default, err = strconv.ParseBool(value)
		return err
	}))
	return e
}

func readAuthConfig(c *command.Call, value string) (config *api.ACLAuthMethodConfig, err error) {
	file := input.Spec{Name: "the JSON", Text: []byte(value)}
	if path, ok := strings.CutPrefix(value, "@"); ok || value == "-" {
		if file, err = input.ReadSpec(c, path); err != nil {
			return nil, err
		}
	}
	// The client's own type would drop a misspelt name, and with it perhaps a restriction.
	if _, err := input.DecodeJSON[model.AuthConfig](file); err != nil {
		return nil, err
	}
	err = json.Unmarshal(file.Text, &config)
	return config, file.Blame(err)
}

func authMethodCreate(c *remoteCall) func() error {
	edits, show := authMethodFlags(c), showing(c, printAuthMethod)
	edits.text("name", "Its `name`.", func(m *api.ACLAuthMethod) *string { return &m.Name })
	return func() error { return edits.save(new(api.ACLAuthMethod), c.api.ACLAuthMethods().Create, show) }
}

func authMethodUpdate(c *remoteCall) func() error {
	edits, show := authMethodFlags(c), showing(c, printAuthMethod)
	return func() error {
		method, _, err := c.api.ACLAuthMethods().Get(c.nameInURL(), nil)
		if err != nil {
			return err
		}
		return edits.save(method, c.api.ACLAuthMethods().Update, show)
	}
}

func authMethodInfo(c *remoteCall) func() error {
	show := showing(c, printAuthMethod)
	return func() error { return show.read(c.api.ACLAuthMethods().Get(c.nameInURL(), nil)) }
}

func authMethodList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.ACLAuthMethods().List, authMethodTable) }
}

func authMethodTable(p *output.Printer, methods []*api.ACLAuthMethodListStub) {
	if len(methods) == 0 {
		p.Linef("No ACL auth methods found")
	}
	output.Table(p, methods, func(r *output.Record, method *api.ACLAuthMethodListStub) {
		r.Add("Name", method.Name)
		r.Add("Type", method.Type)
		r.Add("Default", method.Default)
	})
}

func printAuthMethod(p *output.Printer, method *api.ACLAuthMethod) {
	p.Fields(func(r *output.Record) {
		r.Add("Name", method.Name)
		r.Add("Type", method.Type)
		r.Add("Locality", method.TokenLocality)
		r.Add("Max Token TTL", method.MaxTokenTTL)
		r.Add("Token Name Format", method.TokenNameFormat)
		r.Add("Default", method.Default)
		r.Add("Create Index", method.CreateIndex)
		r.Add("Modify Index", method.ModifyIndex)
	})
	c := orZero(method.Config)
	p.Heading("Auth Method Config")
	p.Fields(func(r *output.Record) {
		list := func(name string, values []string) { r.Add(name, strings.Join(values, ",")) }
		list("JWT Validation Public Keys", c.JWTValidationPubKeys)
		r.Add("JWKS URL", c.JWKSURL)
		r.Add("OIDC Discovery URL", c.OIDCDiscoveryURL)
		r.Add("OIDC Client ID", c.OIDCClientID)
		r.Add("OIDC Client Secret", c.OIDCClientSecret)
		if assertion := c.OIDCClientAssertion; assertion != nil {
			r.Add("OIDC Client Assertion KeySource", assertion.KeySource)
			r.Add("OIDC Client Assertion Algorithm", assertion.KeyAlgorithm)
			list("OIDC Client Assertion Audience", assertion.Audience)
		}
		r.Add("OIDC Enable PKCE", c.OIDCEnablePKCE)
		r.Add("OIDC Disable UserInfo", c.OIDCDisableUserInfo)
		list("OIDC Scopes", c.OIDCScopes)
		list("Bound audiences", c.BoundAudiences)
		list("Bound issuer", c.BoundIssuer)
		list("Allowed redirects URIs", c.AllowedRedirectURIs)
		list("Discovery CA pem", c.DiscoveryCaPem)
		r.Add("JWKS CA cert", c.JWKSCACert)
		list("Signing algorithms", c.SigningAlgs)
		r.Add("Expiration Leeway", c.ExpirationLeeway)
		r.Add("NotBefore Leeway", c.NotBeforeLeeway)
		r.Add("ClockSkew Leeway", c.ClockSkewLeeway)
		r.Add("Claim mappings", output.Pairs(c.ClaimMappings, "{%s: %s}", "; "))
		r.Add("List claim mappings", output.Pairs(c.ListClaimMappings, "{%s: %s}", "; "))
	})
}
