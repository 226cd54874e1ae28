package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// listConsulPolicies adds one for the rules of each legacy token.
func listConsulPolicies(ctx context.Context, from *reader) ([]*object, error) {
	objects, err := readEach(ctx, from, "/v1/acl/policies", "/v1/acl/policy", byID, func(policy *consul.ACLPolicy, o *object) error {
		if model.IsBuiltinConsulPolicy(policy.ID) { // its rules are each program's own
			o.digest = policy.ID
			o.write = func(context.Context, *destination, *object) error {
				return errors.New("the destination lacks this built-in policy")
			}
			return nil
		}
		return fillPolicy(policy, o)
	})
	if err != nil {
		return nil, err
	}
	rows, err := consulTokenRows(ctx, from)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row tokenRow) bool { return !row.Legacy || row.AccessorID == "" })
	upgraded, err := inFull(ctx, rows, tokenRow.id, func(ctx context.Context, row tokenRow, o *object) error {
		o.id, o.name = legacyPolicyID(row.AccessorID), legacyPolicyName(row.AccessorID)
		token, err := readConsulToken(ctx, from, row)
		if err != nil {
			return err
		}
		if token.Rules == "" {
			return errLapsed
		}
		policy := &consul.ACLPolicy{ID: o.id, Name: o.name, Description: "The rules of a legacy token"}
		if policy.Rules, err = consulacl.UpgradeRules(token.Rules); err != nil {
			return err
		}
		return fillPolicy(policy, o)
	})
	return append(objects, upgraded...), err
}

func legacyPolicyName(accessor string) string { return "legacy-" + accessor }

// legacyPolicyID is the same in every run.
func legacyPolicyID(accessor string) string {
	digits := hash([]byte(legacyPolicyName(accessor)))
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}

func fillPolicy(policy *consul.ACLPolicy, o *object) error {
	o.alias, o.write = policy.Name, importing("/v1/acl/policy", policy, &policy.ID)
	o.digest = digestOf([][]string{{policy.Name, policy.Description, policy.Rules}, policy.Datacenters})
	_, err := consulacl.Parse(policy.Rules)
	return err
}

// relink makes links go by name, since the destination may have the thing under another ID. It returns the names.
func relink(links []*consul.ACLLink) (names []string) {
	for _, link := range links {
		if model.IsBuiltinConsulPolicy(link.ID) { // it can be renamed, but has one ID everywhere
			link.Name, names = "", append(names, link.ID)
		} else {
			link.ID, names = "", append(names, link.Name)
		}
	}
	slices.Sort(names)
	return names
}

// privileges is what a role or a token confers.
type privileges struct {
	Policies, Roles []string
	Services        []*consul.ACLServiceIdentity
	Nodes           []*consul.ACLNodeIdentity
	Templated       []*consul.ACLTemplatedPolicy
}

func (p privileges) needs() []reference {
	return slices.Concat(refer(consulPolicyKind, p.Policies...), refer(consulRoleKind, p.Roles...))
}

func listConsulRoles(ctx context.Context, from *reader) ([]*object, error) {
	return readEach(ctx, from, "/v1/acl/roles", "/v1/acl/role", byID, func(role *consul.ACLRole, o *object) error {
		confers := privileges{relink(role.Policies), nil, role.ServiceIdentities, role.NodeIdentities, role.TemplatedPolicies}
		o.alias, o.needs, o.write = role.Name, confers.needs(), importing("/v1/acl/role", role, &role.ID)
		o.digest = digestOf([]string{role.Name, role.Description, digestOf(confers)})
		return nil
	})
}

type tokenRow struct {
	AccessorID, Description string
	Legacy                  bool
	CreateIndex             uint64
}

func (r tokenRow) id() string {
	if r.AccessorID == "" {
		return fmt.Sprint("made at index ", r.CreateIndex)
	}
	return r.AccessorID
}

func (r tokenRow) path() string { return "/v1/acl/token/" + url.PathEscape(r.AccessorID) }

// consulTokenRows waits a little for a legacy token that has no accessor, since Consul gives it one moments after it is made.
func consulTokenRows(ctx context.Context, from *reader) ([]tokenRow, error) {
	for tries := 1; ; tries++ {
		rows, err := listAll[tokenRow](ctx, from, "/v1/acl/tokens")
		if tries == 20 || !slices.ContainsFunc(rows, func(row tokenRow) bool { return row.AccessorID == "" }) {
			return rows, err
		}
		retry.Sleep(ctx, 250*time.Millisecond) // if the context has ended, the next try says so
	}
}

// A consulToken can be decoded with its legacy rules, which the client's own type passes over.
type consulToken struct {
	consul.ACLToken
	Rules string
}

func readConsulToken(ctx context.Context, from *reader, row tokenRow) (consulToken, error) {
	if row.AccessorID == "" {
		return consulToken{}, errors.New("it is a legacy token that Consul has yet to give an accessor: copy again")
	}
	token, err := get[consulToken](ctx, from, row.path())
	switch {
	case says(err, "ACL not found"):
		return token, errLapsed
	case token.SecretID == "<hidden>":
		return token, errors.New("its secret is hidden from this token")
	}
	return token, err
}

func listConsulTokens(ctx context.Context, from *reader) ([]*object, error) {
	rows, err := consulTokenRows(ctx, from)
	if err != nil {
		return nil, err
	}
	return inFull(ctx, rows, tokenRow.id, func(ctx context.Context, row tokenRow, o *object) error {
		o.name, o.path = tokenName(o.id, row.Description), row.path()
		read, err := readConsulToken(ctx, from, row)
		if err != nil {
			return err
		}
		token := &read.ACLToken
		if read.Rules != "" {
			token.Policies = append(token.Policies, &consul.ACLLink{Name: legacyPolicyName(token.AccessorID)})
			o.notes = []string{"it is a legacy token, whose rules become a policy named legacy-ACCESSOR"}
		}
		if token.AuthMethod != "" || strings.HasPrefix(token.Description, "_nomad_si ") {
			o.skip = "it belongs to one login or task, and nothing here would ever revoke it"
		}
		expiry, err := expiryOf(token.ExpirationTime)
		confers := privileges{relink(token.Policies), relink(token.Roles), token.ServiceIdentities, token.NodeIdentities, token.TemplatedPolicies}
		o.alias, o.needs, o.write = token.SecretID, confers.needs(), importing("/v1/acl/token", token, &token.AccessorID)
		o.rights = digestOf([]string{token.SecretID, expiry, fmt.Sprint(token.Local), digestOf(confers)})
		o.digest = digestOf([]string{o.rights, token.Name, token.Description})
		o.stock = token.AccessorID == model.AnonymousAccessor && token.CreateIndex == token.ModifyIndex
		token.ExpirationTTL = 0
		return err
	})
}
