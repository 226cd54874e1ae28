package agent

import (
	"path/filepath"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/agenttoken"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *Agent) openAgentTokens() (err error) {
	settings, path := &a.config.Discovery.ACL, ""
	if settings.EnableTokenPersistence && a.config.DataDir != "" {
		path = filepath.Join(a.config.DataDir, "acl-tokens.json")
	}
	a.discovery.tokens, err = agenttoken.Open(settings.Tokens, path)
	return err
}

// catalogToken keeps the agent's own node in the catalog. A scheduler's node needs none to be set, since it has its own.
func (a *Agent) catalogToken() model.Secret {
	token := a.discovery.tokens.Agent()
	if token == "" && a.node != nil {
		return a.node.Token()
	}
	return token
}

// discoveryGuarded reports whether the Consul face asks for tokens.
func (a *Agent) discoveryGuarded() bool {
	return a.config.Discovery.ACL.Enabled || a.serversACLs.discovery.Load()
}

func (a *Agent) consulTokens() *route.Tokens[*consulacl.Grant] {
	cfg := a.config
	resolver := access.Consul{
		Datacenter: model.DatacenterOf(cfg.Region), DefaultAllow: cfg.Discovery.ACL.DefaultPolicy == "allow",
		Primary: cfg.Discovery.PrimaryDatacenter == model.DatacenterOf(cfg.Region), Scheduling: !cfg.DiscoveryOnly, SchedulerACLs: a.guarded(),
	}
	recovery := &consulacl.Grant{Accessor: "agent-recovery", Policies: []consulacl.Policy{consulacl.ForRecovery(a.introduce().Name)}}
	tokens := &route.Tokens[*consulacl.Grant]{
		Enabled: func(model.Secret) bool { return a.discoveryGuarded() },
		Open:    consulacl.Open(), Resolve: resolver.Resolve,
		Own: func(token model.Secret) (*consulacl.Grant, bool) {
			return recovery, a.discovery.tokens.IsRecovery(token)
		},
		Path: "/v1/internal/grant", Client: a.client(consulapi.FaceName),
	}
	if a.server != nil {
		tokens.Server = a.server
	} else if cfg.Discovery.ACL.DownPolicy == "deny" {
		tokens.Current = a.link().Linked
	}
	a.undo = append(a.undo, tokens.Close)
	return tokens
}
