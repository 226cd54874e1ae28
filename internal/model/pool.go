package model

import (
	"strings"
	"time"
)

//go:generate go tool msgp -io=false -tests=false

// The built-in node pools.
const (
	AllPool     = "all"
	DefaultPool = "default"
)

// A NodePool is a set of nodes that jobs can ask for.
type NodePool struct {
	Name                   string
	Description            string
	Meta                   map[string]string `msg:",omitempty"`
	NodeIdentityTTL        time.Duration
	SchedulerConfiguration *PoolSchedulerConfig
	Stamp
}

// PoolSchedulerConfig overrides the cluster's SchedulerConfig where it is set.
type PoolSchedulerConfig struct {
	SchedulerAlgorithm            Algorithm
	MemoryOversubscriptionEnabled *bool
}

// IsBuiltinPool reports whether the pool is one that nobody may change.
func IsBuiltinPool(name string) bool { return name == AllPool || name == DefaultPool }

// ValidatePoolName refuses a name that a pool cannot have.
func ValidatePoolName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if name == "" || len(name) > 128 || strings.Trim(name, allowed) != "" {
		return Invalidf("invalid node pool name %q: use 1 to 128 letters, digits, - and _", name)
	}
	return nil
}

// Validate refuses a pool that cannot be written.
func (p *NodePool) Validate() error {
	switch {
	case IsBuiltinPool(p.Name):
		return Invalidf("modifying node pool %q is not allowed", p.Name)
	case len(p.Description) > 256:
		return Invalidf("node pool %q: description longer than 256 characters", p.Name)
	case p.SchedulerConfiguration != nil && p.SchedulerConfiguration.SchedulerAlgorithm != "":
		if err := p.SchedulerConfiguration.SchedulerAlgorithm.Validate(); err != nil {
			return err
		}
	}
	return ValidatePoolName(p.Name)
}
