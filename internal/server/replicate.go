package server

import (
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/replicate"
)

func (s *Server) newReplicator(region string, logger *slog.Logger) *replicate.Replicator {
	return &replicate.Replicator{
		Region: region, Authority: s.AuthoritativeRegion(), Dialect: replicate.Nomad, State: s.Store,
		Regions: s.knownRegions, ToRegion: s.ToRegion, Logger: logger,
	}
}

// knownRegions includes those whose servers have all failed, since they may come back.
func (s *Server) knownRegions() (regions []string) {
	for _, member := range s.Gossip.Members() {
		if !member.Left() {
			regions = append(regions, member.Region)
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}
