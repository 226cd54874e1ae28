package migrate

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
)

// readEach lists a kind, and reads each object whole from the path that ends in its ID.
func readEach[T any](ctx context.Context, from *reader, list, one string, id func(stub) string, fill func(*T, *object) error) ([]*object, error) {
	rows, err := listAll[stub](ctx, from, list)
	if err != nil {
		return nil, err
	}
	return inFull(ctx, rows, id, func(ctx context.Context, row stub, o *object) error {
		o.name, o.path = cmp.Or(row.Name, o.id), one+"/"+url.PathEscape(o.id)
		whole, err := get[T](ctx, from, o.path)
		if err != nil {
			return err
		}
		return fill(&whole, o)
	})
}

func byName(row stub) string     { return row.Name }
func byID(row stub) string       { return row.ID }
func byAccessor(row stub) string { return row.AccessorID }

// importing is the write of an object that keeps its ID, unless it replaces one that has another.
func importing[T any](path string, value *T, id *string) func(context.Context, *destination, *object) error {
	return func(ctx context.Context, to *destination, old *object) error {
		if old != nil {
			*id = old.id
		}
		return to.put(ctx, importPath(path, old), value, nil)
	}
}

func listPolicies(ctx context.Context, from *reader) ([]*object, error) {
	return readEach(ctx, from, "/v1/acl/policies", "/v1/acl/policy", byName, func(policy *api.ACLPolicy, o *object) error {
		policy.CreateIndex, policy.ModifyIndex = 0, 0
		if policy.JobACL != nil && *policy.JobACL == (api.JobACL{}) {
			policy.JobACL = nil
		}
		o.digest, o.write = digestOf(policy), putAt("/v1/acl/policy/"+url.PathEscape(policy.Name), policy)
		_, err := acl.Parse(policy.Rules)
		return err
	})
}

func listRoles(ctx context.Context, from *reader) ([]*object, error) {
	rows, err := listAll[stub](ctx, from, "/v1/acl/policies")
	if err != nil {
		return nil, err
	}
	exists := map[string]bool{}
	for _, policy := range rows {
		exists[policy.Name] = true
	}
	return readEach(ctx, from, "/v1/acl/roles", "/v1/acl/role", byID, func(role *api.ACLRole, o *object) error {
		var policies []string
		role.Policies = slices.DeleteFunc(role.Policies, func(link *api.ACLRolePolicyLink) bool {
			if exists[link.Name] {
				policies = append(policies, link.Name)
			} else {
				o.notes = append(o.notes, fmt.Sprintf("it comes without the policy %q, which no longer exists", link.Name))
			}
			return !exists[link.Name]
		})
		slices.Sort(policies)
		o.alias, o.needs, o.write = role.Name, refer(policyKind, policies...), importing("/v1/acl/role", role, &role.ID)
		o.digest = digestOf([][]string{{role.Name, role.Description}, policies})
		return nil
	})
}

func listTokens(ctx context.Context, from *reader) ([]*object, error) {
	return readEach(ctx, from, "/v1/acl/tokens", "/v1/acl/token", byAccessor, func(token *api.ACLToken, o *object) error {
		expiry, err := expiryOf(token.ExpirationTime)
		var roles []string
		for _, link := range token.Roles { // by name, since the destination may have the role under another ID
			link.ID, roles = "", append(roles, link.Name)
		}
		slices.Sort(roles)
		if token.Type == string(model.ClientToken) && len(token.Policies)+len(roles) == 0 {
			o.skip = "its roles have been deleted, so it grants nothing"
		}
		o.name, o.alias = tokenName(token.AccessorID, token.Name), token.SecretID
		o.rights = digestOf([][]string{{token.SecretID, token.Type, expiry, fmt.Sprint(token.Global)}, token.Policies, roles})
		o.digest = digestOf([]string{o.rights, token.Name})
		o.needs = slices.Concat(refer(policyKind, token.Policies...), refer(roleKind, roles...))
		o.write = importing("/v1/acl/token", token, &token.AccessorID)
		return err
	})
}

func tokenName(accessor, label string) string {
	if label == "" {
		return accessor
	}
	return accessor + " (" + label + ")"
}

// expiryOf spells a token's end, in the same way at both ends. It fails for one that has passed.
func expiryOf(end *time.Time) (string, error) {
	switch {
	case end == nil || end.IsZero():
		return "", nil
	case end.Before(time.Now()):
		return "", errLapsed
	}
	return end.UTC().Format(time.RFC3339Nano), nil
}

func listAuthMethods(ctx context.Context, from *reader) ([]*object, error) {
	return readEach(ctx, from, "/v1/acl/auth-methods", "/v1/acl/auth-method", byName, func(method *api.ACLAuthMethod, o *object) error {
		method.CreateIndex, method.ModifyIndex, method.CreateTime, method.ModifyTime = 0, 0, time.Time{}, time.Time{}
		// What is written says "redacted" as it was read, by which the destination keeps the secret that it has.
		content, config := *method, *cmp.Or(method.Config, new(api.ACLAuthMethodConfig))
		const fix = `: set it with "acl auth-method update -config FILE NAME"`
		if config.OIDCClientSecret == string(model.Withheld) {
			config.OIDCClientSecret, o.withheld = "", "Nomad does not reveal OIDCClientSecret"+fix
		}
		if assertion := config.OIDCClientAssertion; assertion != nil && assertion.PrivateKey != nil && assertion.PrivateKey.PemKey == string(model.Withheld) {
			o.withheld = `Nomad does not reveal the client assertion's PemKey: make the method with "acl auth-method create", and copy again`
		}
		content.Config = &config
		o.digest, o.write = digestOf(&content), putAt("/v1/acl/auth-method", method)
		return nil
	})
}

func listBindingRules(ctx context.Context, from *reader) ([]*object, error) {
	return readEach(ctx, from, "/v1/acl/binding-rules", "/v1/acl/binding-rule", byID, func(rule *api.ACLBindingRule, o *object) error {
		o.digest = digestOf([]string{rule.Description, rule.AuthMethod, rule.Selector, rule.BindType, rule.BindName})
		o.needs, o.write = refer(authMethodKind, rule.AuthMethod), importing("/v1/acl/binding-rule", rule, &rule.ID)
		switch model.BindType(rule.BindType) {
		case model.BindRole:
			o.needs = append(o.needs, reference{roleKind, rule.BindName})
		case model.BindPolicy:
			o.needs = append(o.needs, reference{policyKind, rule.BindName})
		}
		return nil
	})
}
