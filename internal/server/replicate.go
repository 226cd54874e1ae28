package server

import (
	"context"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/store"
)

func (s *Server) newReplicator(cfg *config.Agent, logger *slog.Logger) *replicate.Replicator {
	return &replicate.Replicator{
		Region: cfg.Region, Authority: s.AuthoritativeRegion(), Dialect: replicate.Nomad, Token: cfg.ACL.ReplicationToken, State: s.Store,
		Regions: s.knownRegions, ToRegion: s.ToRegion, Logger: logger,
	}
}

// replicating follows each shared table by itself, so that a fault in one holds up no other.
func (s *Server) replicating(withACLs bool) cluster.Controller {
	r := s.Replicator
	followers := []cluster.Controller{replicate.Follow(r, replicate.Pools), replicate.Follow(r, replicate.Namespaces), replicate.Follow(r, replicate.Quotas)}
	if withACLs {
		followers = append(followers,
			replicate.Follow(r, replicate.Policies), replicate.Follow(r, replicate.Roles), replicate.Follow(r, replicate.Tokens),
			replicate.Follow(r, replicate.AuthMethods), replicate.Follow(r, replicate.BindingRules),
		)
	}
	return together(followers)
}

// together runs several controllers as one, which fails as soon as any does.
func together(controllers []cluster.Controller) cluster.Controller {
	return func(ctx context.Context, log store.Writer) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, control := range controllers {
			group.Go(func() error { return control(ctx, log) })
		}
		return group.Wait()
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
