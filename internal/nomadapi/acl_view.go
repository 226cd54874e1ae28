package nomadapi

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// hashOf is the Hash of an object from which the caller has taken what differs between equal ones.
// It covers the JSON, and so no secret.
func hashOf[T any](content T) []byte {
	sum := sha256.New()
	// An empty list in a request is stored as none. The same value is about to be sent, so this cannot fail.
	_ = json.MarshalWrite(sum, &content, model.JSON, json.Deterministic(true), json.FormatNilSliceAsNull(false), json.FormatNilMapAsNull(false))
	return sum.Sum(nil)
}

func hashPolicy(p model.ACLPolicy) []byte {
	p.Stamp = model.Stamp{}
	return hashOf(p)
}

type aclPolicyView struct {
	*model.ACLPolicy
	RulesJSON *acl.Outline
	Hash      []byte
}

func newACLPolicyView(p *model.ACLPolicy) aclPolicyView {
	return aclPolicyView{p, acl.Describe(p.Rules), hashPolicy(*p)}
}

// A tokenStub is a token without its secret.
type tokenStub struct {
	*model.ACLToken
	Hash []byte
}

func newTokenStub(s *store.Snapshot, token *model.ACLToken) tokenStub {
	token = withCurrentRoles(s, token)
	content := *token
	content.Stamp = model.Stamp{}
	if token.Policies == nil && token.Type == model.ClientToken {
		token.Policies = []string{}
	}
	return tokenStub{token, hashOf(content)}
}

type roleView struct {
	*model.ACLRole
	Hash []byte
}

func newRoleView(role *model.ACLRole) roleView {
	content := *role
	content.Stamp = model.Stamp{}
	return roleView{role, hashOf(content)}
}

type authMethodView struct {
	*model.AuthMethod
	Hash []byte
}

func newAuthMethodView(method *model.AuthMethod) authMethodView {
	content := *method
	content.Stamp, content.CreateTime, content.ModifyTime = model.Stamp{}, 0, 0
	return authMethodView{method, hashOf(content)}
}

type bindingRuleView struct {
	*model.BindingRule
	Hash []byte
}

func newBindingRuleView(rule *model.BindingRule) bindingRuleView {
	content := *rule
	content.Stamp, content.CreateTime, content.ModifyTime = model.Stamp{}, 0, 0
	return bindingRuleView{rule, hashOf(content)}
}

// viewed has a handler's row sent as a view.
func viewed[Row, View any](view func(*Row) View, handle route.Handler) route.Handler {
	return func(r *route.Request) (any, error) {
		row, err := handle(r)
		if err != nil {
			return nil, err
		}
		return view(row.(*Row)), nil
	}
}

// always is the View of a list that has no parameters for it.
func always[Row, View any](view func(Row) View) func(*route.Request, *store.Snapshot) (func(Row) View, error) {
	return func(*route.Request, *store.Snapshot) (func(Row) View, error) { return view, nil }
}
