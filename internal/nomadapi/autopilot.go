package nomadapi

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) autopilotRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/operator/autopilot/configuration", Allow: scope(acl.OperatorScope, acl.Read), Do: route.Read(readAutopilotConfig)},
		{Put: "/v1/operator/autopilot/configuration", Allow: scope(acl.OperatorScope, acl.Write), Do: route.With(setAutopilotConfig)},
		{Get: "/v1/operator/autopilot/health", Allow: scope(acl.OperatorScope, acl.Read), Do: route.Do(a.autopilotHealth)},
	}
}

func readAutopilotConfig(_ *route.Request, s *store.Snapshot) (*api.AutopilotConfiguration, error) {
	c := store.AutopilotConfig.Get(s)
	if c == nil {
		return nil, cluster.ErrNoLeader
	}
	return &api.AutopilotConfiguration{
		CleanupDeadServers: c.CleanupDeadServers, LastContactThreshold: c.LastContactThreshold, MaxTrailingLogs: c.MaxTrailingLogs,
		MinQuorum: c.MinQuorum, ServerStabilizationTime: c.ServerStabilizationTime, EnableRedundancyZones: c.EnableRedundancyZones,
		DisableUpgradeMigration: c.DisableUpgradeMigration, EnableCustomUpgrades: c.EnableCustomUpgrades,
		CreateIndex: c.CreateIndex, ModifyIndex: c.ModifyIndex,
	}, nil
}

func setAutopilotConfig(r *route.Request, c *api.AutopilotConfiguration) (bool, error) {
	set := store.SetAutopilotConfig{Config: model.AutopilotConfig{
		CleanupDeadServers: c.CleanupDeadServers, LastContactThreshold: c.LastContactThreshold, MaxTrailingLogs: c.MaxTrailingLogs,
		MinQuorum: c.MinQuorum, ServerStabilizationTime: c.ServerStabilizationTime, EnableRedundancyZones: c.EnableRedundancyZones,
		DisableUpgradeMigration: c.DisableUpgradeMigration, EnableCustomUpgrades: c.EnableCustomUpgrades,
	}}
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
	return route.HealthReport(health.Healthy, healthView(health)), nil
}

func healthView(health cluster.Health) *api.OperatorHealthReply {
	view := &api.OperatorHealthReply{Healthy: health.Healthy, FailureTolerance: health.FailureTolerance, RedundancyZones: map[string]api.AutopilotZone{}}
	for _, s := range health.Servers {
		id, voter := string(s.Server.ID), s.HasVotingRights()
		view.Servers = append(view.Servers, api.ServerHealth{
			ID: id, Name: s.Server.Name, Address: string(s.Server.Address), SerfStatus: string(s.Server.NodeStatus), Version: s.Server.Version,
			Leader: s.Server.IsLeader, Voter: voter, Healthy: s.Health.Healthy, StableSince: s.Health.StableSince.Round(time.Second).UTC(),
			LastContact: s.Stats.LastContact, LastTerm: s.Stats.LastTerm, LastIndex: s.Stats.LastIndex,
		})
		if s.Server.IsLeader {
			view.Leader = id
		}
		if voter {
			view.Voters = append(view.Voters, id)
		} else if s.Replica {
			view.ReadReplicas = append(view.ReadReplicas, id)
		}
		if s.Zone != "" && !s.Replica {
			zone := view.RedundancyZones[s.Zone]
			zone.Servers = append(zone.Servers, id)
			if voter {
				zone.Voters = append(zone.Voters, id)
			}
			zone.FailureTolerance = max(0, healthyIn(health, s.Zone)-1)
			view.RedundancyZones[s.Zone] = zone
		}
	}
	if health.NewestVersion != "" {
		view.Upgrade = upgradeView(health)
	}
	return view
}

func healthyIn(health cluster.Health, zone string) (count int) {
	for _, s := range health.Servers {
		if s.Zone == zone && s.Health.Healthy && !s.Replica {
			count++
		}
	}
	return count
}

func upgradeView(health cluster.Health) *api.AutopilotUpgrade {
	u := &api.AutopilotUpgrade{TargetVersion: health.NewestVersion}
	for _, s := range health.Servers {
		voters, others, replicas := &u.TargetVersionVoters, &u.TargetVersionNonVoters, &u.TargetVersionReadReplicas
		if s.Outdated {
			voters, others, replicas = &u.OtherVersionVoters, &u.OtherVersionNonVoters, &u.OtherVersionReadReplicas
		}
		list := others
		if s.HasVotingRights() {
			list = voters
		} else if s.Replica {
			list = replicas
		}
		*list = append(*list, string(s.Server.ID))
	}
	switch {
	case len(u.OtherVersionVoters) == 0:
		u.Status = "await-server-removal"
	case len(u.TargetVersionVoters) < len(u.OtherVersionVoters):
		u.Status = "await-new-voters"
	default:
		u.Status = "demoting"
	}
	return u
}
