package config

import (
	"cmp"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/muster/muster/internal/model"
)

// Autopilot holds the settings that a new cluster starts with. From then on the API changes them.
type Autopilot struct {
	CleanupDeadServers      bool          `setting:"cleanup_dead_servers,zero"`
	LastContactThreshold    time.Duration `setting:"last_contact_threshold"`
	MaxTrailingLogs         int           `setting:"max_trailing_logs"`
	MinQuorum               int           `setting:"min_quorum"`
	ServerStabilizationTime time.Duration `setting:"server_stabilization_time"`
	EnableRedundancyZones   bool          `setting:"enable_redundancy_zones,zero"`
	DisableUpgradeMigration bool          `setting:"disable_upgrade_migration,zero"`
	EnableCustomUpgrades    bool          `setting:"enable_custom_upgrades,zero"`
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
