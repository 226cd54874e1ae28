package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

// ACL configures who may call the scheduler's API.
type ACL struct {
	Enabled bool `setting:"enabled,zero"`
	// ReplicationToken is a management token of the authoritative region.
	ReplicationToken      model.Secret  `setting:"replication_token" json:"-"`
	TokenMinExpirationTTL time.Duration `setting:"token_min_expiration_ttl"`
	TokenMaxExpirationTTL time.Duration `setting:"token_max_expiration_ttl"`
}

func defaultACL() ACL {
	return ACL{TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour}
}
