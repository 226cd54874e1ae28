package server

import (
	"context"
	"fmt"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/version"
)

func gossipConfig(cfg *config.Agent) gossip.Config {
	s := cfg.Server
	return gossip.Config{
		Name: cfg.Name, BindIP: cfg.Addresses.Serf, BindPort: cfg.Ports.Serf, Advertise: cfg.Advertise.Serf,
		Key: s.Encrypt, RejoinAfterLeave: s.RejoinAfterLeave,
		Self: gossip.Profile{
			Region: cfg.Region, Datacenter: cfg.Datacenter, Expect: s.BootstrapExpect, NonVoter: s.NonVotingServer,
			Zone: s.RedundancyZone, Version: version.Muster, UpgradeVersion: s.UpgradeVersion, Format: store.FormatLevel,
		},
	}
}

// join meets the servers of start_join now, and those of retry_join when it can.
func (s *Server) join(ctx context.Context, cfg config.Server) error {
	if len(cfg.StartJoin) > 0 {
		if _, err := s.Gossip.Join(cfg.StartJoin); err != nil {
			return fmt.Errorf("no server of start_join answers: %w", err)
		}
	}
	s.running.Go(func() {
		if err := s.Gossip.KeepJoining(ctx, cfg.RetryJoin, cfg.RetryInterval, cfg.RetryMax); err != nil {
			s.Fail(err)
		}
	})
	return nil
}
