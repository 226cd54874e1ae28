package nomadapi

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) scalingRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/job/{job}/scale", Allow: inNamespace(acl.ReadJobScaling, acl.ReadJob), Do: route.Read(readScale)},
		{Put: "/v1/job/{job}/scale", Allow: whileOpen(inNamespace(acl.ScaleJob, acl.SubmitJob)), Do: route.With(a.scaleJob)},
		{Get: "/v1/scaling/policies", Allow: spanning(acl.ListScalingPolicies | acl.ReadJob), Do: scalingPolicyList.Serve},
		{Get: "/v1/scaling/policy/{policy}", Allow: anywhere(acl.ReadScalingPolicy | acl.ReadJob), Do: route.Read(readScalingPolicy)},
	}
}

// maxScalingEvent bounds the message and meta of an event together, in bytes.
const maxScalingEvent = 64 << 10

type scaleRequest struct {
	model.ScalingEvent
	Target         struct{ Job, Group string }
	JobModifyIndex uint64
}

func (a *API) scaleJob(r *route.Request, body *scaleRequest) (jobReply, error) {
	scale := store.ScaleJob{
		Job: jobKey(r), Group: body.Target.Group, CheckIndex: body.JobModifyIndex, MaxCount: a.Config.Server.JobMaxCount,
		Event: model.ScalingEvent{Count: body.Count, Error: body.Error, Message: body.Message, Meta: body.Meta},
	}
	switch {
	case body.Target.Job != "" && body.Target.Job != scale.Job.JobID:
		return jobReply{}, model.Invalidf("job ID in payload did not match URL")
	case scale.Group == "":
		return jobReply{}, model.Invalidf("missing task group name for scaling action")
	case body.Error && body.Count != nil:
		return jobReply{}, model.Invalidf("scaling action should not contain count if error is true")
	}
	if stored, err := scale.Event.MarshalMsg(nil); err != nil || len(stored) > maxScalingEvent {
		return jobReply{}, model.Invalidf("the message and meta of a scaling action are over the limit of %d bytes", maxScalingEvent)
	}
	index, err := r.Write(&scale)
	return newJobReply(scale.Outcome, index), err
}

type scaleStatus struct {
	model.JobKey
	JobCreateIndex, JobModifyIndex uint64
	JobStopped                     bool
	TaskGroups                     map[string]*groupScale
}

type groupScale struct {
	Desired, Placed, Running, Healthy, Unhealthy int
	Events                                       []model.ScalingEvent
}

func readScale(r *route.Request, s *store.Snapshot) (scaleStatus, error) {
	key := jobKey(r)
	job, log := store.Jobs.Get(s, key), store.ScalingLogs.Get(s, key)
	if job == nil {
		return scaleStatus{}, errNoJob
	}
	status := scaleStatus{key, job.CreateIndex, job.JobModifyIndex, job.Stop, map[string]*groupScale{}}
	for _, group := range job.TaskGroups {
		status.TaskGroups[group.Name] = &groupScale{Desired: group.Count}
		if log != nil {
			status.TaskGroups[group.Name].Events = log.Groups[group.Name]
		}
	}
	for alloc := range store.AllocsByJob.Of(s, key) {
		if group := status.TaskGroups[alloc.Group]; group != nil && alloc.Live() && job.Owns(alloc) {
			group.count(alloc)
		}
	}
	return status, nil
}

func (g *groupScale) count(alloc *model.Alloc) {
	if g.Placed++; alloc.Status == model.AllocRunning {
		g.Running++
	}
	switch alloc.Health {
	case model.Healthy:
		g.Healthy++
	case model.Unhealthy:
		g.Unhealthy++
	}
}

var scalingPolicyList = route.List[*model.ScalingPolicy, api.ScalingPolicyListStub]{
	From: route.ByName(store.ScalingPolicies, func(p *model.ScalingPolicy) string { return p.ID }),
	Keep: func(r *route.Request) func(*model.ScalingPolicy) bool {
		job, kind, inNamespace := r.Query.Get("job"), r.Query.Get("type"), r.InNamespace()
		return func(p *model.ScalingPolicy) bool {
			return inNamespace(p.Job.Namespace) && mayScalingPolicy(r, p, acl.ListScalingPolicies) &&
				(job == "" || p.Job.JobID == job) && strings.HasPrefix(p.Type, kind)
		}
	},
	View: always(func(p *model.ScalingPolicy) api.ScalingPolicyListStub {
		return api.ScalingPolicyListStub{ID: p.ID, Enabled: p.Enabled, Type: p.Type, Target: p.Target, CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex}
	}),
}

func readScalingPolicy(r *route.Request, s *store.Snapshot) (*model.ScalingPolicy, error) {
	policy := store.ScalingPolicies.Get(s, r.PathValue("policy"))
	if policy == nil {
		return nil, model.NotFoundf("policy not found")
	}
	return policy, require(mayScalingPolicy(r, policy, acl.ReadScalingPolicy))
}

// mayScalingPolicy allows whoever has the capability, or could read the policy in its job.
func mayScalingPolicy(r *route.Request, p *model.ScalingPolicy, capability acl.Capability) bool {
	g, namespace := grant(r), p.Job.Namespace
	return g.In(namespace, capability) || g.In(namespace, acl.ListJobs) && g.In(namespace, acl.ReadJob)
}
