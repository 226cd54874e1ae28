package server

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/internal/workload"
)

func (s *Server) newConsulReplicator(cfg *config.Agent, logger *slog.Logger) *replicate.Replicator {
	return &replicate.Replicator{
		Region: cfg.Region, Authority: s.AuthoritativeRegion(), Token: cfg.Discovery.ACL.Tokens.Replication,
		State: s.Store, Regions: s.knownRegions, Logger: logger,
		Dialect:  replicate.Dialect{TokenHeader: "X-Consul-Token", IndexHeader: "X-Consul-Index", Address: replicate.Nomad.Address},
		ToRegion: func(region string) http.RoundTripper { return route.Speaking("Consul", s.ToRegion(region)) },
	}
}

// trustControllers keep Consul's ACLs, config entries and CA: the primary datacenter's own, or elsewhere their copies.
func (s *Server) trustControllers(keeper *trust.Keeper, cfg *config.Discovery) []cluster.Controller {
	r := s.ConsulReplicator
	controllers := []cluster.Controller{replicate.Follow(r, replicate.ConfigEntries)}
	if cfg.ACL.Enabled {
		controllers = append(controllers, workload.Step(keeper.TendACLs).On(s.Store),
			replicate.Follow(r, replicate.ConsulPolicies), replicate.Follow(r, replicate.ConsulRoles), replicate.Follow(r, replicate.ConsulTokens))
	}
	switch {
	case !cfg.Connect.Enabled:
		return controllers
	case r.IsAuthority():
		return append(controllers, workload.Step(keeper.TendCA).On(s.Store))
	}
	return append(controllers, r.FollowCA)
}

// BootstrapEntries replaces config_entries.bootstrap. A leader writes the new ones now, and any other server when it comes to lead.
func (s *Server) BootstrapEntries(ctx context.Context, blocks config.Blocks) error {
	if err := s.keeper.SetEntries(blocks); err != nil || !s.Seat().Local {
		return err
	}
	return s.keeper.AddEntries(ctx, s.Cluster)
}
