package config

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/model"
)

// DiscoveryACL configures Consul's ACLs.
type DiscoveryACL struct {
	Enabled       bool   `setting:"enabled,zero"`
	DefaultPolicy string `setting:"default_policy"`
	DownPolicy    string `setting:"down_policy"`
	// TokenTTL is the longest that a change may take to reach a node. It is always met, since nodes watch their tokens.
	TokenTTL               time.Duration `setting:"token_ttl"`
	EnableKeyListPolicy    bool          `setting:"enable_key_list_policy,zero"`
	EnableTokenReplication bool          `setting:"enable_token_replication,zero"`
	EnableTokenPersistence bool          `setting:"enable_token_persistence,zero"`
	Tokens                 AgentTokens   `setting:"tokens" json:"-"`
}

// AgentTokens are the tokens that an agent is configured with.
type AgentTokens struct {
	InitialManagement model.Secret `setting:"initial_management|master"`
	Default           model.Secret `setting:"default"`
	Agent             model.Secret `setting:"agent"`
	AgentRecovery     model.Secret `setting:"agent_recovery|agent_master"`
	Replication       model.Secret `setting:"replication"`
	DNS               model.Secret `setting:"dns"`
	Registration      model.Secret `setting:"config_file_service_registration"`
}

// Connect configures the CA of the service mesh. Its provider and settings count only when the CA is first made.
type Connect struct {
	Enabled  bool              `setting:"enabled,zero"`
	Provider string            `setting:"ca_provider"`
	Settings map[string]string `setting:"ca_config" json:"-"` // they may hold a private key
}

func defaultDiscoveryACL() DiscoveryACL {
	return DiscoveryACL{DownPolicy: "extend-cache", TokenTTL: 30 * time.Second, EnableTokenReplication: true}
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
	acl.DefaultPolicy = cmp.Or(acl.DefaultPolicy, "allow")
	l.checkAllowOrDeny("discovery.acl.default_policy", acl.DefaultPolicy)
	if d.DefaultIntentionPolicy != "" {
		l.checkAllowOrDeny("discovery.default_intention_policy", d.DefaultIntentionPolicy)
	} else if d.DefaultIntentionPolicy = "allow"; acl.Enabled {
		d.DefaultIntentionPolicy = acl.DefaultPolicy
	}
	switch acl.DownPolicy {
	case "extend-cache", "async-cache":
	case "allow", "deny":
		l.note("discovery.acl.down_policy", "is not supported: without servers, an agent goes by the tokens that it knows and refuses others")
	default:
		l.refuse("discovery.acl.down_policy", `must be "extend-cache" or "async-cache", not %q`, acl.DownPolicy)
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
