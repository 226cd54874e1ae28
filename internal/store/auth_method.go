package store

import (
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// AuthMethods holds the auth methods by name.
var AuthMethods = define("acl-auth-methods", func(m *model.AuthMethod) string { return m.Name }, strings.Compare)

var _ = secretFields(AuthMethods, func(m *model.AuthMethod) { m.Config = m.Config.WithoutSecrets() })

// BindingRules holds the binding rules by ID.
var BindingRules = define("acl-binding-rules", func(b *model.BindingRule) model.ID { return b.ID }, model.ID.Compare)

// BindingRulesByMethod finds those of an auth method.
var BindingRulesByMethod = table.By(BindingRules, func(b *model.BindingRule) string { return b.AuthMethod }, strings.Compare)

var _ = []*kind{
	command[*PutAuthMethods]("auth-method.put", Operator),
	command[*DeleteAuthMethods]("auth-method.delete", Operator),
	command[*PutBindingRules]("binding-rule.put", Operator),
	command[*DeleteBindingRules]("binding-rule.delete", Operator),
}

// PutAuthMethods creates or replaces auth methods, which the proposer has validated.
type PutAuthMethods struct {
	Methods []model.AuthMethod
	Copied  bool `msg:",omitempty"` // as for PutACLRoles
}

func (c *PutAuthMethods) apply(tx *Tx) error {
	for _, method := range c.Methods {
		for other := range AuthMethods.All(tx) {
			if !c.Copied && method.Default && other.Default && other.Name != method.Name {
				return model.Invalidf("default method already exists: %s", other.Name)
			}
		}
		AuthMethods.Put(tx, &method)
	}
	return nil
}

// DeleteAuthMethods removes those that exist, and their binding rules, which a later method of the same name must not inherit.
type DeleteAuthMethods struct{ Names []string }

func (c *DeleteAuthMethods) apply(tx *Tx) error {
	for _, name := range c.Names {
		AuthMethods.Delete(tx, name)
		for _, rule := range BindingRulesByMethod.List(tx, name) {
			BindingRules.Delete(tx, rule.ID)
		}
	}
	return nil
}

// PutBindingRules creates or replaces binding rules, which the proposer has validated.
type PutBindingRules struct {
	Rules            []model.BindingRule
	Copied, Existing bool `msg:",omitempty"` // as for PutACLRoles
}

func (c *PutBindingRules) apply(tx *Tx) error {
	for _, rule := range c.Rules {
		if !c.Copied && AuthMethods.Get(tx, rule.AuthMethod) == nil {
			return model.Invalidf("ACL auth method %s not found", rule.AuthMethod)
		}
		if c.Existing && BindingRules.Get(tx, rule.ID) == nil {
			return model.Invalidf("cannot find binding rule %s", rule.ID)
		}
		BindingRules.Put(tx, &rule)
	}
	return nil
}

// DeleteBindingRules removes those that exist.
type DeleteBindingRules struct{ IDs []model.ID }

func (c *DeleteBindingRules) apply(tx *Tx) error { return deleteEach(tx, BindingRules, c.IDs) }
