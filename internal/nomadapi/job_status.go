package nomadapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var statusRoutes = []route.Route{
	{Get: "/v1/jobs/statuses", Put: "/v1/jobs/statuses", Allow: listing(acl.ReadJob), Do: route.With(listStatuses)},
}

// A jobStatus is all that a dashboard shows of a job in a list.
type jobStatus struct {
	ID, Namespace, Name, ParentID, NodePool string
	Type                                    model.JobType
	Datacenters                             []string
	Priority, GroupCountSum                 int
	Version, ModifyIndex                    uint64
	SubmitTime                              int64
	Status                                  model.JobStatus
	Stop, IsPack                            bool
	Allocs                                  []allocStatus
	ChildStatuses                           []model.JobStatus
	LatestDeployment                        *deploymentStatus
}

type allocStatus struct {
	ID, NodeID, FollowupEvalID model.ID
	Group, ClientStatus        string
	JobVersion                 uint64
	HasPausedTask              bool // never
	DeploymentStatus           struct {
		Canary  bool
		Healthy *bool
	}
}

type deploymentStatus struct {
	ID                                          model.ID
	JobVersion                                  uint64
	Status                                      model.DeploymentStatus
	StatusDescription                           string
	IsActive, AllAutoPromote, RequiresPromotion bool
}

// listStatuses lists the jobs that the body names, or else all, with the last changed first.
func listStatuses(r *route.Request, body *api.JobStatusesRequest) (any, error) {
	named := map[model.JobKey]bool{}
	for _, job := range body.Jobs {
		named[model.JobKey{Namespace: cmp.Or(job.Namespace, model.DefaultNamespace), JobID: job.ID}] = true
	}
	withChildren, inNamespace, readable := body.IncludeChildren || r.Flag("include_children"), r.InNamespace(), permitted(r, acl.ReadJob)
	return route.List[*model.Job, jobStatus]{
		From: jobsByChange,
		Keep: func(*route.Request) func(*model.Job) bool {
			return func(job *model.Job) bool {
				asked := named[job.Key()] || len(named) == 0 && inNamespace(job.Namespace) && (withChildren || job.ParentID == "")
				return asked && readable(job.Namespace)
			}
		},
		View:    inState(newJobStatus),
		Subject: route.Whole(func(_ *store.Snapshot, job *model.Job) any { return newJobView(job) }),
	}.Serve(r)
}

// jobsByChange has the index of a job's last change for its token. The jobs that one
// command changed share it, so their place among those follows, after a dot.
func jobsByChange(r *route.Request, s *store.Snapshot) (route.Rows[*model.Job], error) {
	store.Allocs.Watch(s, nil)
	store.Deployments.Watch(s, nil)
	direction := -1
	if r.Flag("reverse") {
		direction = 1
	}
	jobs := slices.SortedStableFunc(store.Jobs.All(s), func(a, b *model.Job) int { return direction * cmp.Compare(a.ModifyIndex, b.ModifyIndex) })
	firstAt := func(index uint64) int {
		i, _ := slices.BinarySearchFunc(jobs, index, func(job *model.Job, index uint64) int { return direction * cmp.Compare(job.ModifyIndex, index) })
		return i
	}
	from := 0
	if token := r.Query.Get("next_token"); token != "" {
		digits, place, _ := strings.Cut(token, ".")
		index, errIndex := strconv.ParseUint(digits, 10, 64)
		skip, errSkip := strconv.ParseUint(cmp.Or(place, "0"), 10, 31)
		if errIndex != nil || errSkip != nil {
			return route.Rows[*model.Job]{}, model.Invalidf("Invalid next_token: %q", token)
		}
		for from = firstAt(index); skip > 0 && from < len(jobs) && jobs[from].ModifyIndex == index; skip-- {
			from++
		}
	}
	return route.Rows[*model.Job]{Seq: slices.Values(jobs[from:]), Token: func(job *model.Job) string {
		token := strconv.FormatUint(job.ModifyIndex, 10)
		if place := slices.Index(jobs[firstAt(job.ModifyIndex):], job); place > 0 {
			token += "." + strconv.Itoa(place)
		}
		return token
	}}, nil
}

func newJobStatus(s *store.Snapshot, job *model.Job) jobStatus {
	status := jobStatus{
		ID: job.ID, Namespace: job.Namespace, Name: job.Name, ParentID: job.ParentID, NodePool: job.NodePool, Type: job.Type,
		Datacenters: job.Datacenters, Priority: job.Priority, Version: job.Version, ModifyIndex: job.ModifyIndex,
		SubmitTime: job.SubmitTime, Status: job.Status, Stop: job.Stop, IsPack: job.Meta["pack.name"] != "",
		GroupCountSum: job.TotalCount(),
	}
	if job.IsParent() {
		status.ChildStatuses = []model.JobStatus{}
		for _, child := range store.Children(s, job.Key()) {
			status.ChildStatuses = append(status.ChildStatuses, child.Status)
		}
	}
	for alloc := range store.AllocsByJob.Of(s, job.Key()) {
		if job.Owns(alloc) {
			status.Allocs = append(status.Allocs, newAllocStatus(alloc))
		}
	}
	if d := store.LatestDeployment(s, job.Key()); d != nil {
		status.LatestDeployment = newDeploymentStatus(d)
	}
	return status
}

func newAllocStatus(alloc *model.Alloc) allocStatus {
	status := allocStatus{
		ID: alloc.ID, NodeID: alloc.NodeID, FollowupEvalID: alloc.FollowupEval,
		Group: alloc.Group, ClientStatus: alloc.Status.String(), JobVersion: alloc.Job.Version,
	}
	if status.DeploymentStatus.Canary = alloc.Canary; alloc.Health != model.HealthUnset {
		status.DeploymentStatus.Healthy = new(alloc.Health == model.Healthy)
	}
	return status
}

func newDeploymentStatus(d *model.Deployment) *deploymentStatus {
	status := &deploymentStatus{
		ID: d.ID, JobVersion: d.JobVersion, Status: d.Status, StatusDescription: d.StatusDescription,
		IsActive: d.Active(), AllAutoPromote: d.Status == model.DeploymentRunning,
	}
	for _, group := range d.TaskGroups {
		status.AllAutoPromote = status.AllAutoPromote && (group.DesiredCanaries == 0 || group.AutoPromote)
		status.RequiresPromotion = status.RequiresPromotion || d.Status == model.DeploymentRunning && group.AwaitsPromotion()
	}
	return status
}
