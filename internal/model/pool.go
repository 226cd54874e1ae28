package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// The built-in node pools.
const (
	AllPool     = "all"
	DefaultPool = "default"
)

// DefaultNodeIdentityTTL is the life of a node's identity in a pool that does not say.
const DefaultNodeIdentityTTL = 24 * time.Hour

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
	if !isName(name, "-_") {
		return Invalidf("invalid node pool name %q: use 1 to 128 letters, digits, - and _", name)
	}
	return nil
}

// Validate refuses a pool that cannot be written.
func (p *NodePool) Validate() error {
	if IsBuiltinPool(p.Name) {
		return Invalidf("modifying node pool %q is not allowed", p.Name)
	}
	err := checkSize(p.Description, p.Msgsize())
	if p.NodeIdentityTTL < 0 {
		err = Invalidf("node_identity_ttl cannot be negative")
	}
	if config := p.SchedulerConfiguration; err == nil && config != nil && config.SchedulerAlgorithm != "" {
		err = config.SchedulerAlgorithm.Validate()
	}
	if err != nil {
		return Invalidf("node pool %q: %w", p.Name, err)
	}
	return ValidatePoolName(p.Name)
}
