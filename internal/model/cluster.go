package model

//go:generate go tool msgp -io=false -tests=false

// Cluster is the identity of a region's state.
type Cluster struct {
	ID         ID
	Region     string
	CreateTime Instant
	// FormatLevel is the highest level of commands that the log may hold.
	FormatLevel int
	Stamp
}

// Algorithm says which of the nodes that fit is best.
type Algorithm string

// The algorithms.
const (
	Binpack   Algorithm = "binpack" // the fullest
	SpreadOut Algorithm = "spread"  // the emptiest
)

// Validate refuses an unknown algorithm.
func (a Algorithm) Validate() error {
	if a != Binpack && a != SpreadOut {
		return Invalidf("invalid scheduler algorithm %q: use %q or %q", a, Binpack, SpreadOut)
	}
	return nil
}

// SchedulerConfig holds the settings of a region's scheduler.
type SchedulerConfig struct {
	SchedulerAlgorithm            Algorithm
	PreemptionConfig              PreemptionConfig
	MemoryOversubscriptionEnabled bool
	RejectJobRegistration         bool
	PauseEvalBroker               bool
	Stamp
}

// PreemptionConfig says which types of job may evict others of lower priority.
type PreemptionConfig struct {
	SystemSchedulerEnabled   bool
	SysBatchSchedulerEnabled bool
	BatchSchedulerEnabled    bool
	ServiceSchedulerEnabled  bool
}

// Allows reports whether jobs of a type may preempt.
func (c PreemptionConfig) Allows(t JobType) bool {
	return t == System && c.SystemSchedulerEnabled || t == SysBatch && c.SysBatchSchedulerEnabled ||
		t == Batch && c.BatchSchedulerEnabled || t == Service && c.ServiceSchedulerEnabled
}

// DefaultSchedulerConfig is the configuration of a new cluster.
func DefaultSchedulerConfig() SchedulerConfig {
	return SchedulerConfig{SchedulerAlgorithm: Binpack, PreemptionConfig: PreemptionConfig{SystemSchedulerEnabled: true}}
}
