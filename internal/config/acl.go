package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

// ACL configures who may call the scheduler's API.
type ACL struct {
	// Asks each request for a token. It is on if the cluster issues certificates.
	Enabled bool `setting:"enabled,zero"`
	// A management token of the authoritative region, to copy from it with.
	ReplicationToken model.Secret `setting:"replication_token" json:"-"`
	// The shortest life that a token may be given.
	TokenMinExpirationTTL time.Duration `setting:"token_min_expiration_ttl"`
	// The longest life that a token that expires may be given.
	TokenMaxExpirationTTL time.Duration `setting:"token_max_expiration_ttl"`
	ChangeTTLs
}

// ChangeTTLs bound how long a change of access may take to reach a node. They are always met, since nodes watch the tokens in use.
type ChangeTTLs struct {
	// The longest that a token's change may take to reach a node. It is always met, since nodes watch.
	TokenTTL time.Duration `setting:"token_ttl"`
	// The same, for a policy.
	PolicyTTL time.Duration `setting:"policy_ttl"`
	// The same, for a role.
	RoleTTL time.Duration `setting:"role_ttl"`
}

func defaultChangeTTLs() ChangeTTLs {
	return ChangeTTLs{30 * time.Second, 30 * time.Second, 30 * time.Second}
}

func defaultACL() ACL {
	return ACL{TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour, ChangeTTLs: defaultChangeTTLs()}
}
