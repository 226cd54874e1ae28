package config

import (
	"cmp"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/muster/muster/internal/model"
)

// Autopilot holds the settings that a new cluster starts with. From then on the API changes them.
type Autopilot struct {
	// Removes a dead server once that is safe. Like the rest of the block, it is for a new cluster.
	CleanupDeadServers bool `setting:"cleanup_dead_servers,zero"`
	// How long a healthy server may go without hearing from the leader.
	LastContactThreshold time.Duration `setting:"last_contact_threshold"`
	// How many entries a healthy server may be behind.
	MaxTrailingLogs int `setting:"max_trailing_logs"`
	// The fewest servers that cleaning up may leave.
	MinQuorum int `setting:"min_quorum"`
	// How long a new server has to be healthy before it votes.
	ServerStabilizationTime time.Duration `setting:"server_stabilization_time"`
	// Lets only one server of each zone vote.
	EnableRedundancyZones bool `setting:"enable_redundancy_zones,zero"`
	// Does not move the votes to newer servers.
	DisableUpgradeMigration bool `setting:"disable_upgrade_migration,zero"`
	// Tells newer servers by `upgrade_version`.
	EnableCustomUpgrades bool `setting:"enable_custom_upgrades,zero"`
}

// Model converts to the stored form.
func (a Autopilot) Model() model.AutopilotConfig {
	return model.AutopilotConfig{
		CleanupDeadServers: a.CleanupDeadServers, LastContactThreshold: a.LastContactThreshold,
		MaxTrailingLogs: uint64(a.MaxTrailingLogs), MinQuorum: uint(a.MinQuorum), ServerStabilizationTime: a.ServerStabilizationTime,
		EnableRedundancyZones: a.EnableRedundancyZones, DisableUpgradeMigration: a.DisableUpgradeMigration,
		EnableCustomUpgrades: a.EnableCustomUpgrades,
	}
}

// Scheduler holds the scheduler's settings that a new cluster starts with.
type Scheduler struct {
	// "binpack" or "spread". Like the rest of the block, it is for a new cluster.
	SchedulerAlgorithm model.Algorithm `setting:"scheduler_algorithm"`
	// Lets tasks use memory up to their `memory_max`.
	MemoryOversubscriptionEnabled bool `setting:"memory_oversubscription_enabled,zero"`
	// Takes jobs only from management tokens.
	RejectJobRegistration bool `setting:"reject_job_registration,zero"`
	// Schedules nothing.
	PauseEvalBroker  bool       `setting:"pause_eval_broker,zero"`
	PreemptionConfig Preemption `setting:"preemption_config"`
}

// Preemption says which types of job may evict others of lower priority.
type Preemption struct {
	// System jobs may evict others.
	SystemSchedulerEnabled bool `setting:"system_scheduler_enabled,zero"`
	// Sysbatch jobs may evict others.
	SysBatchSchedulerEnabled bool `setting:"sysbatch_scheduler_enabled,zero"`
	// Batch jobs may evict others.
	BatchSchedulerEnabled bool `setting:"batch_scheduler_enabled,zero"`
	// Service jobs may evict others.
	ServiceSchedulerEnabled bool `setting:"service_scheduler_enabled,zero"`
}

func defaultScheduler() Scheduler {
	usual := model.DefaultSchedulerConfig()
	return Scheduler{SchedulerAlgorithm: usual.SchedulerAlgorithm, PreemptionConfig: Preemption(usual.PreemptionConfig)}
}

// Model converts to the stored form.
func (s Scheduler) Model() model.SchedulerConfig {
	stored := model.DefaultSchedulerConfig()
	stored.SchedulerAlgorithm, stored.PreemptionConfig = s.SchedulerAlgorithm, model.PreemptionConfig(s.PreemptionConfig)
	stored.MemoryOversubscriptionEnabled = s.MemoryOversubscriptionEnabled
	stored.RejectJobRegistration, stored.PauseEvalBroker = s.RejectJobRegistration, s.PauseEvalBroker
	return stored
}

// resolveCluster settles how a server finds the others.
func (l *loader) resolveCluster() {
	s := &l.agent.Server
	s.AuthoritativeRegion = cmp.Or(s.AuthoritativeRegion, l.agent.Region)
	s.StartJoin = l.resolveAddresses("server.start_join", s.StartJoin, defaultSerfPort)
	s.RetryJoin = l.resolveAddresses("server.retry_join", s.RetryJoin, defaultSerfPort)
	if s.Encrypt != "" {
		if _, err := model.DecodeGossipKey(s.Encrypt); err != nil {
			l.refuse("server.encrypt", "is wrong: %v", err)
		}
	}
	if s.UpgradeVersion != "" {
		if _, err := version.NewVersion(s.UpgradeVersion); err != nil {
			l.refuse("server.upgrade_version", `must be a version such as "1.2.3", not %q`, s.UpgradeVersion)
		}
	}
	switch {
	case s.NonVotingServer && s.BootstrapExpect == 1:
		l.refuse("server.non_voting_server", "cannot be set on the only server of a cluster: leave out bootstrap_expect")
	case s.BootstrapExpect > 0 && s.BootstrapExpect%2 == 0:
		l.note("server.bootstrap_expect", "is %d, which survives no more failures than %d", s.BootstrapExpect, s.BootstrapExpect-1)
	}
}
