package server

import (
	"context"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload/gc"
)

// trackVersions gives all servers the leader's job_tracked_versions.
func (s *Server) trackVersions(ctx context.Context, log store.Writer, cfg config.Server) error {
	if store.TrackedVersions(s.Store.Snapshot()) == cfg.JobTrackedVersions {
		return nil
	}
	_, err := log.Write(ctx, &store.TrackVersions{Count: cfg.JobTrackedVersions})
	return err
}

func (s *Server) collect(ctx context.Context, log store.Writer, cfg config.Server) error {
	return gc.Run(ctx, s.Store, log, cfg.JobGCInterval, gc.Thresholds{
		Job: cfg.JobGCThreshold, Eval: cfg.EvalGCThreshold, BatchEval: cfg.BatchEvalGCThreshold,
		Deployment: cfg.DeploymentGCThreshold, Node: cfg.NodeGCThreshold,
		ACLToken: cfg.ACLTokenGCThreshold, Authoritative: s.Replicator.IsAuthority(),
	})
}

// dropRestore forgets the pieces of a restore that an election has cut short.
func (s *Server) dropRestore(ctx context.Context, log store.Writer) error {
	if store.RestoreParts.Len(s.Store.Snapshot()) == 0 {
		return nil
	}
	_, err := log.Write(ctx, &store.AbandonRestore{})
	return err
}
