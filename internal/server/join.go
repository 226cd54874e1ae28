package server

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/version"
)

func gossipConfig(cfg *config.Agent, transport gossip.Transport) gossip.Config {
	s := cfg.Server
	var wan *int
	if cfg.DiscoveryOnly && cfg.Consul.WANPort != config.Closed {
		wan = (*int)(&cfg.Consul.WANPort)
	}
	return gossip.Config{
		Name: cfg.Name, BindIP: cfg.Addresses.Serf, BindPort: cfg.Ports.Serf, Advertise: cfg.Advertise.Serf,
		Key: s.Encrypt, WANPort: wan, DiscoveryOnly: cfg.DiscoveryOnly, RejoinAfterLeave: s.RejoinAfterLeave, Transport: transport,
		NoCoordinates: cfg.Consul.DisableCoordinates,
		Self: gossip.Profile{
			Region: cfg.Region, Datacenter: cfg.Datacenter, Expect: s.BootstrapExpect, NonVoter: s.NonVotingServer,
			Zone: s.RedundancyZone, Version: version.Muster(), UpgradeVersion: s.UpgradeVersion, Format: store.FormatLevel,
			NodeID: cfg.Consul.NodeID, Consul: version.Consul,
		},
	}
}

// join meets the servers of start_join now, and those of retry_join when it can.
func (s *Server) join(ctx context.Context, cfg *config.Agent) error {
	lan, wan := &cfg.Server, &cfg.Consul
	for setting, addresses := range map[string][]string{"start_join": lan.StartJoin, "start_join_wan": wan.StartJoinWAN} {
		if _, err := s.Gossip.Join(addresses); err != nil {
			return fmt.Errorf("no server of %s answers: %w", setting, err)
		}
	}
	keepJoining := func(addresses []string, interval time.Duration, retries int) {
		s.running.Go(func() {
			if err := s.Gossip.KeepJoining(ctx, addresses, interval, retries); err != nil {
				s.Fail(err)
			}
		})
	}
	keepJoining(lan.RetryJoin, lan.RetryInterval, lan.RetryMax)
	keepJoining(wan.RetryJoinWAN, wan.RetryIntervalWAN, wan.RetryMaxWAN)
	return nil
}
