package agent

import (
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/route"
)

// guarded reports whether the scheduler's API asks for tokens.
func (a *Agent) guarded() bool { return a.config.ACL.Enabled || a.serversACLs.scheduler.Load() }

func (a *Agent) nomadTokens() *route.Tokens[*acl.Grant] {
	tokens := &route.Tokens[*acl.Grant]{
		Enabled: func(token model.Secret) bool {
			_, _, ofNode := model.ParseNodeToken(token)
			return ofNode || a.guarded()
		},
		Open: &acl.Grant{Kind: acl.Open}, Resolve: access.Resolve,
		Path: nomadapi.GrantPath, Client: a.client(nomadapi.FaceName),
	}
	if a.server != nil {
		tokens.Server = a.server
	}
	a.undo = append(a.undo, tokens.Close)
	return tokens
}
