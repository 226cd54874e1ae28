package consulapi

import (
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/version"
)

func readAutopilotConfig(_ *route.Request, s *store.Snapshot) (*consul.AutopilotConfiguration, error) {
	c := store.AutopilotConfig.Get(s)
	if c == nil {
		return nil, cluster.ErrNoLeader
	}
	return &consul.AutopilotConfiguration{
		CleanupDeadServers: c.CleanupDeadServers, LastContactThreshold: consul.NewReadableDuration(c.LastContactThreshold),
		MaxTrailingLogs: c.MaxTrailingLogs, MinQuorum: c.MinQuorum, ServerStabilizationTime: consul.NewReadableDuration(c.ServerStabilizationTime),
		DisableUpgradeMigration: c.DisableUpgradeMigration, CreateIndex: c.CreateIndex, ModifyIndex: c.ModifyIndex,
	}, nil
}

// setAutopilotConfig keeps a duration that is left out, and the settings that only the scheduler's API has names for.
func setAutopilotConfig(r *route.Request, c *consul.AutopilotConfiguration) (bool, error) {
	if c.RedundancyZoneTag != "" || c.UpgradeVersionTag != "" {
		return false, model.Invalidf("RedundancyZoneTag and UpgradeVersionTag are not supported")
	}
	old := store.AutopilotConfig.Get(r.State())
	if old == nil {
		return false, cluster.ErrNoLeader
	}
	set := store.SetAutopilotConfig{Config: *old}
	next := &set.Config
	next.CleanupDeadServers, next.MaxTrailingLogs, next.MinQuorum = c.CleanupDeadServers, c.MaxTrailingLogs, c.MinQuorum
	next.DisableUpgradeMigration = c.DisableUpgradeMigration
	if c.LastContactThreshold != nil {
		next.LastContactThreshold = c.LastContactThreshold.Duration()
	}
	if c.ServerStabilizationTime != nil {
		next.ServerStabilizationTime = c.ServerStabilizationTime.Duration()
	}
	var err error
	if set.CAS, err = r.CAS(); err != nil {
		return false, err
	}
	_, err = r.Write(&set)
	return set.Updated, err
}

func (a *API) autopilotHealth(r *route.Request) (route.Status, error) {
	health, err := a.Cluster.Health(r.Context())
	if err != nil {
		return route.Status{}, err
	}
	ids := a.peerIDs()
	reply := consul.OperatorHealthReply{Healthy: health.Healthy, FailureTolerance: health.FailureTolerance}
	for _, server := range health.Servers {
		s := autopilotServer(r, ids, server)
		reply.Servers = append(reply.Servers, consul.ServerHealth{
			ID: s.ID, Name: s.Name, Address: s.Address, SerfStatus: s.NodeStatus, Version: s.Version, Leader: server.Server.IsLeader,
			LastContact: s.LastContact, LastTerm: s.LastTerm, LastIndex: s.LastIndex, Healthy: s.Healthy, Voter: server.HasVotingRights(), StableSince: s.StableSince,
		})
	}
	return route.HealthReport(health.Healthy, reply), nil
}

func (a *API) autopilotState(r *route.Request) (*consul.AutopilotState, error) {
	health, err := a.Cluster.Health(r.Context())
	if err != nil {
		return nil, err
	}
	ids := a.peerIDs()
	state := &consul.AutopilotState{
		Healthy: health.Healthy, FailureTolerance: health.FailureTolerance, OptimisticFailureTolerance: health.FailureTolerance,
		Servers: map[string]consul.AutopilotServer{}, Leader: ids.shown(a.Cluster.ID()),
	}
	for _, server := range health.Servers {
		view := autopilotServer(r, ids, server)
		if state.Servers[view.ID] = view; server.HasVotingRights() {
			state.Voters = append(state.Voters, view.ID)
		} else if server.Replica {
			state.ReadReplicas = append(state.ReadReplicas, view.ID)
		}
	}
	return state, nil
}

func autopilotServer(r *route.Request, ids peerIDs, s cluster.ServerHealth) consul.AutopilotServer {
	view := consul.AutopilotServer{
		ID: ids.shown(string(s.Server.ID)), Name: shortName(r, s.Server.Name), Address: string(s.Server.Address), NodeStatus: string(s.Server.NodeStatus),
		Version: version.Consul, LastContact: consul.NewReadableDuration(s.Stats.LastContact), LastTerm: s.Stats.LastTerm, LastIndex: s.Stats.LastIndex,
		Healthy: s.Health.Healthy, StableSince: s.Health.StableSince.Round(time.Second).UTC(), RedundancyZone: s.Zone, ReadReplica: s.Replica,
		Status: consul.AutopilotServerStatus(s.State), NodeType: consul.AutopilotTypeVoter,
	}
	if s.Replica {
		view.NodeType = consul.AutopilotTypeReadReplica
	}
	return view
}
