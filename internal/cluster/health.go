package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// Health is the leader's opinion of the servers.
type Health struct {
	Healthy          bool
	FailureTolerance int
	Servers          []ServerHealth // the leader, the other voters, and the rest
	// NewestVersion is what upgrade migration aims at. It is empty unless some server is behind it.
	NewestVersion string
}

// ServerHealth is the leader's opinion of one server.
type ServerHealth struct {
	*autopilot.ServerState
	Zone     string // empty if zones are off
	Replica  bool
	Outdated bool
}

// Health is at most a second old. Only the leader has it.
func (c *Cluster) Health(ctx context.Context) (Health, error) {
	p := c.pilot.Load()
	if p == nil {
		return Health{}, ErrNoLeader
	}
	select {
	case <-p.started:
	case <-ctx.Done():
		return Health{}, ctx.Err()
	}
	state := p.autopilot.GetState()
	if state.Leader != raft.ServerID(c.ID()) {
		return Health{}, ErrNoLeader
	}
	health := Health{Healthy: state.Healthy, FailureTolerance: state.FailureTolerance}
	all := candidates(p.settings(), state, time.Now())
	newest := newestVersion(all)
	for _, server := range all {
		outdated := server.version.LessThan(newest) && state.Servers[server.id].Server.NodeStatus == autopilot.NodeAlive
		if outdated {
			health.NewestVersion = newest.String()
		}
		health.Servers = append(health.Servers, ServerHealth{state.Servers[server.id], server.zone, server.replica, outdated})
	}
	return health, nil
}
