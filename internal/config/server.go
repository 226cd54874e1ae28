package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

// Server configures the part that keeps state and schedules.
type Server struct {
	// Keeps the cluster's state.
	Enabled bool `setting:"enabled"`
	// How many servers form a new cluster. Without it, a new server waits to be added to one.
	BootstrapExpect int `setting:"bootstrap_expect"`
	// Where the log is kept; by default `server` in `data_dir`.
	DataDir string `setting:"data_dir"`
	// How late a node's heartbeat may be.
	HeartbeatGrace time.Duration `setting:"heartbeat_grace"`
	// The shortest time that a node has between heartbeats.
	MinHeartbeatTTL time.Duration `setting:"min_heartbeat_ttl"`
	// Lengthens that time in a large fleet.
	MaxHeartbeatsPerSecond float64 `setting:"max_heartbeats_per_second"`
	// How long nodes have to reach a new leader.
	FailoverHeartbeatTTL time.Duration `setting:"failover_heartbeat_ttl"`
	// Scales Raft's timeouts, up to 10.
	RaftMultiplier int `setting:"raft_multiplier"`
	// The largest job source that is kept; 0 keeps none.
	JobMaxSourceSize int `setting:"job_max_source_size,zero,bytes"`
	// The URL that identities name as their issuer. It turns on OIDC discovery.
	OIDCIssuer             string    `setting:"oidc_issuer"`
	DefaultSchedulerConfig Scheduler `setting:"default_scheduler_config"`
	JobLimits

	// The region that holds what all regions share; by default its own.
	AuthoritativeRegion string `setting:"authoritative_region"`
	// The first gossip key.
	Encrypt model.Secret `setting:"encrypt" json:"-"`
	// Gossip addresses, one of which has to answer for the agent to start.
	StartJoin []string `setting:"start_join|server_join.start_join"`
	// Gossip addresses to try until a server answers. There is no cloud discovery.
	RetryJoin []string `setting:"retry_join|server_join.retry_join"`
	// The time between those tries.
	RetryInterval time.Duration `setting:"retry_interval|server_join.retry_interval"`
	// The retries after which the agent stops; 0 is no limit.
	RetryMax int `setting:"retry_max|server_join.retry_max"`
	// Looks for the old cluster even after leaving it.
	RejoinAfterLeave bool `setting:"rejoin_after_leave"`
	// Keeps a copy of the log, and takes no part in elections.
	NonVotingServer bool `setting:"non_voting_server"`
	// The server's zone, for autopilot's redundancy zones.
	RedundancyZone string `setting:"redundancy_zone"`
	// The version that autopilot goes by with `enable_custom_upgrades`.
	UpgradeVersion string `setting:"upgrade_version"`

	// How many versions of a job are kept.
	JobTrackedVersions int `setting:"job_tracked_versions"`
	// How often garbage of every kind is collected.
	JobGCInterval time.Duration `setting:"job_gc_interval"`
	// How long a dead job is kept.
	JobGCThreshold time.Duration `setting:"job_gc_threshold,zero"`
	// How long finished evaluations and their allocations are kept.
	EvalGCThreshold time.Duration `setting:"eval_gc_threshold,zero"`
	// The same, for batch and sysbatch jobs.
	BatchEvalGCThreshold time.Duration `setting:"batch_eval_gc_threshold,zero"`
	// How long a finished deployment is kept.
	DeploymentGCThreshold time.Duration `setting:"deployment_gc_threshold,zero"`
	// How long a node that is down is kept.
	NodeGCThreshold time.Duration `setting:"node_gc_threshold,zero"`
	// How long a token that has expired is kept.
	ACLTokenGCThreshold time.Duration `setting:"acl_token_gc_threshold,zero"`

	ClientIntroduction Introduction `setting:"client_introduction"`

	// The age at which the root key is replaced.
	RootKeyRotationThreshold time.Duration `setting:"root_key_rotation_threshold"`
	// How long a retired root key is kept at least.
	RootKeyGCThreshold time.Duration `setting:"root_key_gc_threshold,zero"`
	// How often root keys are looked at.
	RootKeyGCInterval time.Duration `setting:"root_key_gc_interval"`

	// Serves the event stream.
	EnableEventBroker bool `setting:"enable_event_broker,zero"`
	// How many writes' events are kept to resume from.
	EventBufferSize int    `setting:"event_buffer_size,zero"`
	Search          Search `setting:"search"`
}

// Search bounds fuzzy searches.
type Search struct {
	// Allows fuzzy searches.
	FuzzyEnabled bool `setting:"fuzzy_enabled,zero"`
	// The most objects of each kind that a fuzzy search looks at.
	LimitQuery int `setting:"limit_query"`
	// The most matches that it returns.
	LimitResults int `setting:"limit_results"`
	// The shortest text that it takes.
	MinTermLength int `setting:"min_term_length"`
}

func defaultServer() Server {
	return Server{
		RetryInterval:          5 * time.Second,
		HeartbeatGrace:         10 * time.Second,
		MinHeartbeatTTL:        10 * time.Second,
		MaxHeartbeatsPerSecond: 50,
		FailoverHeartbeatTTL:   5 * time.Minute,
		RaftMultiplier:         1,
		JobMaxSourceSize:       1 << 20,
		DefaultSchedulerConfig: defaultScheduler(),
		JobLimits:              JobLimits{JobDefaultPriority: 50, JobMaxPriority: 100, JobMaxCount: model.MaxCount},
		JobTrackedVersions:     model.DefaultTrackedVersions,
		JobGCInterval:          5 * time.Minute,
		JobGCThreshold:         4 * time.Hour,
		EvalGCThreshold:        time.Hour,
		BatchEvalGCThreshold:   24 * time.Hour,
		DeploymentGCThreshold:  time.Hour,
		NodeGCThreshold:        24 * time.Hour,
		ACLTokenGCThreshold:    time.Hour,
		ClientIntroduction:     defaultIntroduction(),

		RootKeyRotationThreshold: 720 * time.Hour, RootKeyGCThreshold: time.Hour, RootKeyGCInterval: 10 * time.Minute,

		EnableEventBroker: true,
		EventBufferSize:   100,
		Search:            Search{FuzzyEnabled: true, LimitQuery: 20, LimitResults: 100, MinTermLength: 2},
	}
}
