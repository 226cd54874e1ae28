package nomadapi

import (
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

type aclPolicyView struct {
	*model.ACLPolicy
	RulesJSON *acl.Outline
	Hash      []byte
}

func newACLPolicyView(p *model.ACLPolicy) aclPolicyView {
	return aclPolicyView{p, acl.Describe(p.Rules), hashOf(*p)}
}

// A tokenStub is a token without its secret.
type tokenStub struct {
	*model.ACLToken
	Hash []byte
}

func newTokenStub(s *store.Snapshot, token *model.ACLToken) tokenStub {
	token = withCurrentRoles(s, token)
	hash := hashOf(*token)
	if token.Policies == nil && token.Type == model.ClientToken {
		token.Policies = []string{}
	}
	return tokenStub{token, hash}
}

type roleView struct {
	*model.ACLRole
	Hash []byte
}

func newRoleView(role *model.ACLRole) roleView { return roleView{role, hashOf(*role)} }

type authMethodView struct {
	*model.AuthMethod
	Hash []byte
}

func newAuthMethodView(method *model.AuthMethod) authMethodView {
	content := *method
	content.CreateTime, content.ModifyTime = 0, 0
	return authMethodView{method, hashOf(content)}
}

type bindingRuleView struct {
	*model.BindingRule
	Hash []byte
}

func newBindingRuleView(rule *model.BindingRule) bindingRuleView {
	content := *rule
	content.CreateTime, content.ModifyTime = 0, 0
	return bindingRuleView{rule, hashOf(content)}
}
