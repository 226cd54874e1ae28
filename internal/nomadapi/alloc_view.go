package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

type allocStub struct {
	ID, EvalID            model.ID
	Name, Namespace       string
	NodeID                model.ID
	NodeName              string
	JobID                 string
	JobType               model.JobType
	JobVersion            uint64
	TaskGroup             string
	AllocatedResources    *allocatedResources `json:",omitzero"`
	DesiredStatus         string
	DesiredDescription    string
	DesiredTransition     api.DesiredTransition
	ClientStatus          string
	ClientDescription     string
	TaskStates            map[string]taskStateView
	DeploymentStatus      *allocHealth
	FollowupEvalID        model.ID
	NextAllocation        model.ID
	RescheduleTracker     *rescheduleTracker
	PreemptedAllocations  []model.ID
	PreemptedByAllocation model.ID
	CreateTime            int64
	ModifyTime            int64
	model.Stamp
}

type rescheduleTracker struct{ Events []model.Reschedule }

type allocHealth struct {
	Healthy     *bool
	Timestamp   model.Instant
	Canary      bool
	ModifyIndex uint64
}

func newAllocHealth(alloc *model.Alloc) *allocHealth {
	if alloc.Health == model.HealthUnset && !alloc.Canary {
		return nil
	}
	status := &allocHealth{Timestamp: alloc.HealthTime, Canary: alloc.Canary, ModifyIndex: alloc.ModifyIndex}
	if alloc.Health != model.HealthUnset {
		status.Healthy = new(alloc.Health == model.Healthy)
	}
	return status
}

func newDesiredTransition(alloc *model.Alloc) api.DesiredTransition {
	asked := func(t model.Transition) *bool {
		if alloc.Transition.Has(t) {
			return new(true)
		}
		return nil
	}
	return api.DesiredTransition{
		Migrate: asked(model.Migrate | model.Replace | model.HandOver), Reschedule: asked(model.Replace),
		ForceReschedule: asked(model.ForceReschedule), NoShutdownDelay: asked(model.NoShutdownDelay),
	}
}

var clientDescriptions = [...]string{
	model.AllocPending:  "",
	model.AllocRunning:  "Tasks are running",
	model.AllocUnknown:  "alloc is unknown since its node is disconnected",
	model.AllocComplete: "All tasks have completed",
	model.AllocFailed:   "Failed tasks",
	model.AllocLost:     "",
}

func newAllocStub(s *store.Snapshot, alloc *model.Alloc, withResources, withTasks bool) allocStub {
	stub := allocStub{
		ID: alloc.ID, EvalID: alloc.EvalID, Name: alloc.Name(), Namespace: alloc.Job.Namespace, NodeID: alloc.NodeID,
		JobID: alloc.Job.ID, JobType: alloc.Job.Type, JobVersion: alloc.Job.Version, TaskGroup: alloc.Group,
		DesiredStatus: alloc.Desired.String(), DesiredDescription: alloc.DesiredDescription,
		ClientStatus: alloc.Status.String(), ClientDescription: clientDescriptions[alloc.Status],
		PreemptedAllocations: alloc.Preempted, PreemptedByAllocation: alloc.PreemptedBy,
		DeploymentStatus: newAllocHealth(alloc), DesiredTransition: newDesiredTransition(alloc),
		FollowupEvalID: alloc.FollowupEval, NextAllocation: alloc.Next,
		CreateTime: int64(alloc.CreateTime), ModifyTime: int64(alloc.ModifyTime), Stamp: alloc.Stamp,
	}
	if node := store.Nodes.Get(s, alloc.NodeID); node != nil {
		stub.NodeName = node.Name
	}
	if len(alloc.Reschedules) > 0 {
		stub.RescheduleTracker = &rescheduleTracker{alloc.Reschedules}
	}
	if withResources {
		stub.AllocatedResources = newAllocatedResources(alloc)
	}
	if withTasks {
		stub.TaskStates = newTaskStates(alloc.Tasks)
	}
	return stub
}

type allocView struct {
	allocStub
	Job                jobView
	PreviousAllocation model.ID `json:",omitzero"`
	DeploymentID       model.ID `json:",omitzero"`
	AllocModifyIndex   uint64
	NetworkStatus      api.AllocNetworkStatus // empty on the host's network
	Metrics            allocMetrics
	// The older forms of AllocatedResources, which Nomad's CLI still reads.
	Resources, SharedResources model.Resources
	TaskResources              map[string]model.Resources
}

type allocMetrics struct {
	model.Shortfall
	ScoreMetaData []api.NodeScoreMeta
}

func newAllocView(s *store.Snapshot, alloc *model.Alloc) allocView {
	return partialAllocViews(s, route.Fields{})(alloc)
}

func partialAllocViews(s *store.Snapshot, fields route.Fields) func(*model.Alloc) allocView {
	withResources := fields.Need("AllocatedResources", "Resources", "SharedResources", "TaskResources")
	withTasks, withJob, withMetrics := fields.Need("TaskStates"), fields.Need("Job"), fields.Need("Metrics")
	return func(alloc *model.Alloc) (view allocView) {
		view.allocStub = newAllocStub(s, alloc, withResources, withTasks)
		view.PreviousAllocation, view.DeploymentID, view.AllocModifyIndex = alloc.Previous, alloc.Deployment, alloc.AllocModifyIndex
		if withJob {
			view.Job = versionView(s, alloc.Job)
		}
		if withMetrics {
			view.Metrics = newAllocMetrics(alloc)
		}
		if at := alloc.Network; at != nil {
			view.NetworkStatus = api.AllocNetworkStatus{InterfaceName: at.InterfaceName, Address: at.Address, AddressIPv6: at.AddressIPv6, DNS: alloc.TaskGroup().Network().DNS}
		}
		if withResources {
			view.addOlderResources(alloc)
		}
		return view
	}
}

func (view *allocView) addOlderResources(alloc *model.Alloc) {
	shared := view.AllocatedResources.Shared
	view.SharedResources = model.Resources{DiskMB: shared.DiskMB, Networks: shared.Networks}
	view.Resources, view.TaskResources = view.SharedResources, map[string]model.Resources{}
	for _, task := range alloc.TaskGroup().Tasks {
		resources := task.Resources
		resources.CPU = int(view.AllocatedResources.Tasks[task.Name].CPU.CpuShares)
		resources.Networks = view.AllocatedResources.Tasks[task.Name].Networks
		view.TaskResources[task.Name] = resources
		view.Resources.CPU += resources.CPU
		view.Resources.MemoryMB += resources.MemoryMB
		view.Resources.MemoryMaxMB += max(resources.MemoryMB, resources.MemoryMaxMB)
	}
}

func newAllocMetrics(alloc *model.Alloc) allocMetrics {
	score := alloc.Score
	scores := map[string]float64{
		"binpack": float64(score.Fit), "job-anti-affinity": float64(score.AntiAffinity),
		"node-affinity": float64(score.Affinity), "node-reschedule-penalty": float64(score.Penalty),
	}
	if score.Spread != 0 {
		scores["allocation-spread"] = float64(score.Spread)
	}
	return allocMetrics{
		model.Shortfall{NodePool: alloc.Job.NodePool, NodesEvaluated: int(score.Evaluated)},
		[]api.NodeScoreMeta{{NodeID: alloc.NodeID.String(), Scores: scores, NormScore: float64(score.Total)}},
	}
}
