package config

import (
	"cmp"

	"github.com/muster/muster/internal/model"
)

// DiscoveryACL configures Consul's ACLs.
type DiscoveryACL struct {
	// Asks each request of Consul's API for a token. The scheduler's ACLs turn it on.
	Enabled bool `setting:"enabled,zero"`
	// "allow" or "deny", where no rule decides. It is "allow" unless the scheduler's ACLs are on.
	DefaultPolicy string `setting:"default_policy"`
	// With "deny", a client that has lost its servers takes no token; otherwise it goes by those that it knows.
	DownPolicy string `setting:"down_policy"`
	ChangeTTLs
	// Listing keys takes the right to list them.
	EnableKeyListPolicy bool `setting:"enable_key_list_policy,zero"`
	// Every datacenter has a copy of the tokens that are not local. It cannot be turned off.
	EnableTokenReplication bool `setting:"enable_token_replication,zero"`
	// Keeps the tokens that the agent is given through the API across a restart.
	EnableTokenPersistence bool        `setting:"enable_token_persistence,zero"`
	Tokens                 AgentTokens `setting:"tokens" json:"-"`
}

// AgentTokens are the tokens that an agent is configured with.
type AgentTokens struct {
	// The secret of a management token that the primary's leader makes.
	InitialManagement model.Secret `setting:"initial_management|master"`
	// The token of requests that bring none.
	Default model.Secret `setting:"default,reload"`
	// The token that keeps the agent's node in the catalog.
	Agent model.Secret `setting:"agent,reload"`
	// A secret that this agent honours by itself, with no server.
	AgentRecovery model.Secret `setting:"agent_recovery|agent_master,reload"`
	// The token that copies from the primary datacenter.
	Replication model.Secret `setting:"replication,reload"`
	// The token that DNS asks with.
	DNS model.Secret `setting:"dns,reload"`
	// The token that registers the services and checks in files.
	Registration model.Secret `setting:"config_file_service_registration,reload"`
}

// Connect configures the CA of the service mesh. Its provider and settings count only when the CA is first made.
type Connect struct {
	// Runs the mesh's CA.
	Enabled bool `setting:"enabled,zero"`
	// The CA's provider, which has to be "consul".
	Provider string `setting:"ca_provider"`
	// The settings of a new CA, such as `leaf_cert_ttl`. They may hold a private key.
	Settings map[string]string `setting:"ca_config" json:"-"`
}

func defaultDiscoveryACL() DiscoveryACL {
	return DiscoveryACL{DownPolicy: "extend-cache", ChangeTTLs: defaultChangeTTLs(), EnableTokenReplication: true}
}

func (l *loader) resolveDiscoveryACL() {
	d, acl := &l.agent.Discovery, &l.agent.Discovery.ACL
	if scheduler := l.agent.ACL; scheduler.Enabled { // one switch guards both faces
		acl.Enabled = acl.Enabled || l.settings["discovery.acl.enabled"].at == ""
		acl.DefaultPolicy = cmp.Or(acl.DefaultPolicy, "deny")
		acl.Tokens.Replication = cmp.Or(acl.Tokens.Replication, scheduler.ReplicationToken)
		if !acl.Enabled {
			l.note("discovery.acl.enabled", "= false leaves the catalog and KV open to all, though acl.enabled is true")
		}
	}
	if d.ACLDatacenter != "" && l.settings["discovery.acl.enabled"].at == "" {
		acl.Enabled = true
	}
	acl.DefaultPolicy = cmp.Or(acl.DefaultPolicy, "allow")
	l.checkAllowOrDeny("discovery.acl.default_policy", acl.DefaultPolicy)
	if d.DefaultIntentionPolicy != "" {
		l.checkAllowOrDeny("discovery.default_intention_policy", d.DefaultIntentionPolicy)
	} else if d.DefaultIntentionPolicy = "allow"; acl.Enabled {
		d.DefaultIntentionPolicy = acl.DefaultPolicy
	}
	switch acl.DownPolicy {
	case "extend-cache", "async-cache", "deny":
	case "allow":
		l.note("discovery.acl.down_policy", "= \"allow\" is not supported: without servers, an agent goes by the tokens that it knows and refuses others")
	default:
		l.refuse("discovery.acl.down_policy", `must be "extend-cache", "async-cache" or "deny", not %q`, acl.DownPolicy)
	}
	if acl.Enabled && !acl.EnableTokenReplication {
		l.note("discovery.acl.enable_token_replication", "= false is not supported: every datacenter has a copy of the tokens that are not local")
	}
	if a := l.agent; !a.DiscoveryOnly && a.Server.Enabled && d.PrimaryDatacenter != a.defaultPrimary() {
		l.refuse("discovery.primary_datacenter", "must be %q, which server.authoritative_region stands for", a.defaultPrimary())
	}
	if acl.Tokens.InitialManagement == model.AnonymousSecret {
		l.refuse("discovery.acl.tokens.initial_management", "cannot be the anonymous token")
	}
}

func (l *loader) checkAllowOrDeny(path, policy string) {
	if policy != "allow" && policy != "deny" {
		l.refuse(path, `must be "allow" or "deny", not %q`, policy)
	}
}
