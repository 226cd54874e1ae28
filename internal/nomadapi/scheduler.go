package nomadapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) schedulerRoutes() []route.Route {
	started := time.Now()
	return []route.Route{
		{Get: "/v1/operator/scheduler/configuration", Allow: scope(acl.OperatorScope, acl.Read), Do: route.Read(a.readSchedulerConfig)},
		{Put: "/v1/operator/scheduler/configuration", Allow: scope(acl.OperatorScope, acl.Write), Do: route.With(setSchedulerConfig)},
		{Get: "/v1/agent/schedulers", At: route.Local, Allow: scope(acl.AgentScope, acl.Read), Do: a.onServer(func(r *route.Request) (any, error) { return a.workers(r, started), nil })},
		{Get: "/v1/agent/schedulers/config", At: route.Local, Allow: scope(acl.AgentScope, acl.Read), Do: a.onServer(func(*route.Request) (any, error) { return a.workerConfig(), nil })},
		{Put: "/v1/agent/schedulers/config", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: a.onServer(route.With(a.setWorkerConfig))},
	}
}

type schedulerConfigReply struct {
	SchedulerConfig *model.SchedulerConfig
	Index           uint64
	queryMeta
}

func (a *API) readSchedulerConfig(_ *route.Request, s *store.Snapshot) (schedulerConfigReply, error) {
	config := store.SchedulerConfig.Get(s)
	if config == nil {
		return schedulerConfigReply{}, model.Unavailablef("this server has no state yet")
	}
	return schedulerConfigReply{SchedulerConfig: config, Index: max(config.ModifyIndex, s.Floor), queryMeta: queryMeta{KnownLeader: a.Cluster.Leader() != ""}}, nil
}

type schedulerConfigRequest struct {
	model.SchedulerConfig
	NodeLimitForFeasibilityChecks uint
}

type updatedReply struct {
	Updated bool
	Index   uint64
}

func setSchedulerConfig(r *route.Request, body *schedulerConfigRequest) (updatedReply, error) {
	if body.NodeLimitForFeasibilityChecks != 0 {
		return updatedReply{}, model.Invalidf("NodeLimitForFeasibilityChecks is not supported: muster's scheduler bounds its own search")
	}
	set := store.SetSchedulerConfig{Config: body.SchedulerConfig}
	set.Config.SchedulerAlgorithm = cmp.Or(set.Config.SchedulerAlgorithm, model.Binpack)
	var err error
	if set.CAS, err = r.CAS(); err != nil {
		return updatedReply{}, err
	}
	index, err := r.Write(&set)
	return updatedReply{set.Updated, index}, err
}

func (a *API) onServer(handle route.Handler) route.Handler {
	return func(r *route.Request) (any, error) {
		if a.Cluster == nil {
			return nil, model.Invalidf("this agent is not a server")
		}
		return handle(r)
	}
}

// schedulerKinds is the work of the one scheduler. Nomad's name for housekeeping is _core.
var schedulerKinds = []string{"service", "batch", "system", "sysbatch", "_core"}

func (a *API) serverName() string { return a.Config.Name + "." + a.Config.Region }

func (a *API) workerConfig() api.AgentSchedulerWorkerConfigResponse {
	config := api.AgentSchedulerWorkerConfigResponse{ServerID: a.serverName(), EnabledSchedulers: []string{}}
	if a.Scheduling.On() {
		config.NumSchedulers, config.EnabledSchedulers = 1, schedulerKinds
	}
	return config
}

// setWorkerConfig can only turn the scheduler off and on, until the agent restarts.
func (a *API) setWorkerConfig(_ *route.Request, asked *api.AgentSchedulerWorkerConfigRequest) (reply api.AgentSchedulerWorkerConfigResponse, _ error) {
	if asked.NumSchedulers < 0 || !slices.Contains(asked.EnabledSchedulers, "_core") {
		return reply, model.Invalidf("Invalid request")
	}
	for _, kind := range schedulerKinds {
		if asked.NumSchedulers > 0 && !slices.Contains(asked.EnabledSchedulers, kind) {
			return reply, model.Invalidf("enabled_schedulers cannot leave out %q: muster has one scheduler for every type of job", kind)
		}
	}
	if a.Scheduling.Set(asked.NumSchedulers > 0); asked.NumSchedulers == 0 {
		a.Log.Logger().Warn("num_schedulers is 0: nothing will be scheduled while this server leads")
	}
	return a.workerConfig(), nil
}

func (a *API) workers(r *route.Request, started time.Time) api.AgentSchedulerWorkersInfo {
	info := api.AgentSchedulerWorkersInfo{ServerID: a.serverName(), Schedulers: []api.AgentSchedulerWorkerInfo{}}
	if !a.Scheduling.On() {
		return info
	}
	worker := api.AgentSchedulerWorkerInfo{
		ID: a.Cluster.ID(), EnabledSchedulers: schedulerKinds, Started: started.UTC().Format(time.RFC3339Nano),
		Status: "Paused", WorkloadStatus: "Paused",
	}
	if config := store.SchedulerConfig.Get(r.State()); a.Cluster.Seat().Local && config != nil && !config.PauseEvalBroker {
		worker.Status, worker.WorkloadStatus = "Started", "Running"
	}
	info.Schedulers = append(info.Schedulers, worker)
	return info
}
