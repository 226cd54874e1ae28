package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

// DiscoveryACL configures Consul's ACLs.
type DiscoveryACL struct {
	Enabled                bool          `setting:"enabled,zero"`
	DefaultPolicy          string        `setting:"default_policy"`
	DownPolicy             string        `setting:"down_policy"`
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

func defaultDiscoveryACL() DiscoveryACL {
	return DiscoveryACL{DefaultPolicy: "allow", DownPolicy: "extend-cache", TokenTTL: 30 * time.Second}
}

func (l *loader) resolveDiscoveryACL() {
	if policy := l.agent.Discovery.ACL.DefaultPolicy; policy != "allow" && policy != "deny" {
		l.refuse("discovery.acl.default_policy", `must be "allow" or "deny", not %q`, policy)
	}
}

// Connect configures the CA of the service mesh.
type Connect struct {
	Enabled   bool   `setting:"enabled,zero"`
	ClusterID string `setting:"ca_config.cluster_id"`
}
