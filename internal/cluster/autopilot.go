package cluster

import (
	"context"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	// pilotInterval is how often the leader looks at the servers.
	pilotInterval = time.Second
	// deadAfter is how many stabilization times a failed server is kept for, so that one can be restarted without losing its vote.
	deadAfter = 3
)

// A pilot looks after the set of servers for one term. It is autopilot's application and its promoter.
type pilot struct {
	*Cluster
	autopilot.StablePromoter
	autopilot *autopilot.Autopilot
	started   chan struct{}
	since     time.Time
	heard     map[raft.ServerID]answer
}

type answer struct {
	stats autopilot.ServerStats
	at    time.Time
}

func (c *Cluster) newPilot() *pilot {
	p := &pilot{Cluster: c, started: make(chan struct{}), since: time.Now(), heard: map[raft.ServerID]answer{}}
	p.autopilot = autopilot.New(gentleRaft{c.raft, c}, p, autopilot.WithPromoter(p), autopilot.WithLogger(c.libraryLog),
		autopilot.WithUpdateInterval(pilotInterval), autopilot.WithReconcileInterval(pilotInterval))
	return p
}

func (p *pilot) run(ctx context.Context) {
	p.autopilot.Start(ctx)
	close(p.started)
	p.followGossip(ctx)
	<-p.autopilot.Stop()
}

// gentleRaft has autopilot hand over as everything else does.
type gentleRaft struct {
	*raft.Raft
	cluster *Cluster
}

func (r gentleRaft) LeadershipTransferToServer(id raft.ServerID, address raft.ServerAddress) raft.Future {
	return finished{r.cluster.handOver(r.cluster.alive, raft.Server{ID: id, Address: address})}
}

type finished struct{ err error }

func (f finished) Error() error { return f.err }

func (p *pilot) settings() *model.AutopilotConfig {
	return store.AutopilotConfig.Get(p.Store.Snapshot())
}

func (p *pilot) AutopilotConfig() *autopilot.Config {
	s := p.settings()
	return &autopilot.Config{
		CleanupDeadServers: s.CleanupDeadServers, LastContactThreshold: s.LastContactThreshold,
		MaxTrailingLogs: s.MaxTrailingLogs, MinQuorum: s.MinQuorum, ServerStabilizationTime: s.ServerStabilizationTime,
	}
}

func (p *pilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	servers := map[raft.ServerID]*autopilot.Server{}
	for id, member := range p.membersByID() {
		server := &autopilot.Server{
			ID: id, Name: member.Name, Address: raft.ServerAddress(member.RPC), Version: member.Version,
			NodeStatus: autopilot.NodeFailed, NodeType: autopilot.NodeVoter, Ext: member.Profile,
		}
		if member.Alive() {
			server.NodeStatus = autopilot.NodeAlive
		} else if member.Left() {
			server.NodeStatus = autopilot.NodeLeft
		}
		if member.NonVoter {
			server.NodeType = "read-replica"
		}
		servers[id] = server
	}
	return servers
}

// FetchServerStats ages the last answer of a server that gives none, which autopilot would go on believing.
func (p *pilot) FetchServerStats(ctx context.Context, _ map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	servers := p.servers()
	answers, all := p.askAll(ctx, servers, ""), map[raft.ServerID]*autopilot.ServerStats{}
	for _, server := range servers {
		last, ever := p.heard[server.ID]
		if s, ok := answers[server.ID]; ok {
			last = answer{s.ServerStats, time.Now()}
			p.heard[server.ID] = last
		} else if ever {
			last.stats.LastContact += time.Since(last.at)
		} else {
			last.stats.LastContact = time.Since(p.since)
		}
		all[server.ID] = &last.stats
	}
	return all
}

func (p *pilot) NotifyState(state *autopilot.State) {
	var healthy float32
	if state.Healthy {
		healthy = 1
	}
	for name, value := range map[string]float32{"healthy": healthy, "failure_tolerance": float32(state.FailureTolerance)} {
		key := []string{"nomad", "autopilot", name}
		if p.config.Gossip.DiscoveryOnly { // Consul's has no middle word
			key = key[1:]
		}
		metrics.SetGauge(key, value)
	}
}

func (p *pilot) GetNodeTypes(*autopilot.Config, *autopilot.State) map[raft.ServerID]autopilot.NodeType {
	return nil // KnownServers has set them
}

func (p *pilot) CalculatePromotionsAndDemotions(_ *autopilot.Config, state *autopilot.State) autopilot.RaftChanges {
	// The state may be from before the last round's changes.
	servers := p.servers()
	for _, server := range servers {
		if s := state.Servers[server.ID]; s == nil || s.HasVotingRights() != (server.Suffrage == raft.Voter) {
			return autopilot.RaftChanges{}
		}
	}
	if len(servers) != len(state.Servers) {
		return autopilot.RaftChanges{}
	}
	settings := p.settings()
	return assignVotes(settings, candidates(settings, state, time.Now()))
}

// FilterFailedServerRemovals counts voters against min_quorum, where autopilot counts those that could become one.
func (p *pilot) FilterFailedServerRemovals(config *autopilot.Config, state *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	dead := func(id raft.ServerID) bool {
		s := state.Servers[id]
		return s != nil && !s.Health.Healthy && time.Since(s.Health.StableSince) >= deadAfter*config.ServerStabilizationTime
	}
	var allowed autopilot.FailedServers
	spare := len(p.voters()) - int(config.MinQuorum)
	for _, id := range failed.StaleNonVoters {
		if dead(id) {
			allowed.StaleNonVoters = append(allowed.StaleNonVoters, id)
		}
	}
	for _, server := range failed.FailedNonVoters {
		if dead(server.ID) {
			allowed.FailedNonVoters = append(allowed.FailedNonVoters, server)
		}
	}
	for _, id := range failed.StaleVoters {
		if dead(id) && spare > 0 {
			allowed.StaleVoters, spare = append(allowed.StaleVoters, id), spare-1
		}
	}
	for _, server := range failed.FailedVoters {
		if dead(server.ID) && spare > 0 {
			allowed.FailedVoters, spare = append(allowed.FailedVoters, server), spare-1
		}
	}
	return &allowed
}

// RemoveFailedServer does not leave it to followGossip, so that the next round counts the voters rightly.
func (p *pilot) RemoveFailedServer(server *autopilot.Server) {
	if p.dismiss(server.ID, "it is dead") == nil {
		_ = p.Gossip.ForceLeave(server.Name, false) // it is listed as failed otherwise
	}
}
