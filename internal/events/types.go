package events

import (
	"cmp"

	"github.com/muster/muster/internal/model"
)

// Nomad names an event after the kind of write that caused it. One of muster's commands
// often does the work of several of those, so each row's type is read from what changed in it.
// Rows that garbage collection removes give no event, but for jobs and nodes.

func leaderEvent(_, leader *model.Leader) Event { return Event{"LeaderElected", leader} }

func poolEvent(old, pool *model.NodePool) Event {
	if pool == nil {
		return Event{"NodePoolDeleted", old}
	}
	return Event{"NodePoolUpserted", pool}
}

func nodeEvent(old, node *model.Node) Event {
	switch {
	case node == nil:
		return Event{"NodeDeregistration", old}
	case old == nil:
		return Event{"NodeRegistration", node}
	case old.DrainStrategy != node.DrainStrategy, old.SchedulingEligibility != node.SchedulingEligibility:
		return Event{"NodeDrain", node}
	case old.Status != node.Status:
		return Event{"NodeStreamEvent", node}
	}
	return Event{"NodeRegistration", node}
}

func jobEvent(old, job *model.Job) Event {
	switch {
	case job == nil:
		return Event{"JobDeregistered", Purged{old}}
	case old != nil && job.Stop && !old.Stop:
		return Event{"JobDeregistered", job}
	case old == nil || old.JobModifyIndex != job.JobModifyIndex:
		return Event{"JobRegistered", job}
	case old.Stable != job.Stable:
		return Event{"DeploymentStatusUpdate", job}
	case job.Status == model.JobRunning:
		return Event{"PlanResult", job}
	case old.Status == model.JobRunning:
		return Event{"AllocationUpdated", job}
	}
	return Event{"EvaluationUpdated", job}
}

func deploymentEvent(old, deployment *model.Deployment) Event {
	switch {
	case deployment == nil:
		return Event{}
	case old == nil:
		return Event{"PlanResult", deployment}
	}
	var promoted, judged, placed bool
	for name, group := range deployment.TaskGroups {
		was := old.TaskGroups[name]
		promoted = promoted || group.Promoted && !was.Promoted
		judged = judged || group.HealthyAllocs != was.HealthyAllocs || group.UnhealthyAllocs != was.UnhealthyAllocs
		placed = placed || group.PlacedAllocs != was.PlacedAllocs
	}
	switch same := old.Status == deployment.Status; {
	case promoted:
		return Event{"DeploymentPromotion", deployment}
	case same && placed:
		return Event{"PlanResult", deployment}
	case same && judged:
		return Event{"AllocationUpdated", deployment}
	}
	return Event{"DeploymentStatusUpdate", deployment}
}

func evalEvent(old, eval *model.Eval) Event {
	switch {
	case eval == nil:
		return Event{}
	case old == nil && eval.TriggeredBy == model.JobRegistered:
		return Event{"JobRegistered", eval}
	case old == nil && eval.TriggeredBy == model.JobDeregistered:
		return Event{"JobDeregistered", eval}
	}
	return Event{"EvaluationUpdated", eval}
}

func allocEvent(old, alloc *model.Alloc) Event {
	switch {
	case alloc == nil:
		return Event{}
	case old == nil, old.Desired != alloc.Desired, old.Job != alloc.Job, old.Next != alloc.Next:
		return Event{"PlanResult", alloc}
	case old.Transition != alloc.Transition:
		return Event{"AllocationUpdateDesiredStatus", alloc}
	case old.Canary && !alloc.Canary:
		return Event{"DeploymentPromotion", alloc}
	}
	return Event{"AllocationUpdated", alloc}
}

// serviceEvent is only for the nomad provider, since Consul's tokens guard the other's services.
func serviceEvent(old, service *model.CatalogService) Event {
	switch {
	case !cmp.Or(service, old).Job.Hidden():
		return Event{}
	case service == nil:
		return Event{"ServiceDeregistration", old}
	}
	return Event{"ServiceRegistration", service}
}
