package nomadapi

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var deploymentRoutes = []route.Route{
	{Get: "/v1/deployments", Allow: listing(acl.ReadJob), Do: deploymentList.Serve},
	{Get: "/v1/deployment/{deployment}", Allow: onRow(deploymentNamespace, acl.ReadJob), Do: viewed(newDeploymentView, route.Read(readDeployment))},
	{Get: "/v1/deployment/allocations/{deployment}", Allow: onRow(deploymentNamespace, acl.ReadJob), Do: allocsAmong(deploymentAllocs).Serve},
	{Put: "/v1/deployment/promote/{deployment}", Allow: onRow(deploymentNamespace, acl.PromoteDeployment), Do: route.With(promoteDeployment)},
	{Put: "/v1/deployment/pause/{deployment}", Allow: onRow(deploymentNamespace, acl.PauseDeployment), Do: route.With(pauseDeployment)},
	{Put: "/v1/deployment/fail/{deployment}", Allow: onRow(deploymentNamespace, acl.FailDeployment), Do: route.With(failDeployment)},
	{Put: "/v1/deployment/unblock/{deployment}", Allow: onRow(deploymentNamespace, acl.PromoteDeployment), Do: route.Do(unblockDeployment)},
	{Put: "/v1/deployment/allocation-health/{deployment}", Allow: onRow(deploymentNamespace, acl.SetAllocHealth), Do: route.With(judgeAllocs)},
	{Get: "/v1/job/{job}/deployment", Allow: inNamespace(acl.ReadJob), Do: viewed(newDeploymentView, route.Read(latestDeployment))},
	{Get: "/v1/job/{job}/deployments", Allow: inNamespace(acl.ReadJob), Do: jobDeployments.Serve},
}

type deploymentView struct {
	*model.Deployment
	IsMultiregion bool // never
}

func newDeploymentView(d *model.Deployment) *deploymentView {
	if d == nil {
		return nil
	}
	return &deploymentView{Deployment: d}
}

var deploymentList = route.List[*model.Deployment, *deploymentView]{
	From: route.ByAge(store.Deployments, store.DeploymentsByAge, func(d *model.Deployment) model.ID { return d.ID }),
	Keep: func(r *route.Request) func(*model.Deployment) bool {
		inNamespace := visible(r, acl.ReadJob)
		return func(d *model.Deployment) bool { return inNamespace(d.Namespace) }
	},
	View: always(newDeploymentView),
}

// jobDeployments leaves out those of a purged job of the same name, unless the request says `all`.
var jobDeployments = route.List[*model.Deployment, *deploymentView]{
	From: route.Among(func(r *route.Request, s *store.Snapshot) ([]*model.Deployment, error) {
		job := store.Jobs.Get(s.Unwatched(), jobKey(r))
		return slices.DeleteFunc(store.DeploymentsByJob.List(s, jobKey(r)), func(d *model.Deployment) bool {
			return job != nil && d.JobCreateIndex != job.CreateIndex && !r.Flag("all")
		}), nil
	}, func(d *model.Deployment) string { return d.ID.String() }),
	View: always(newDeploymentView),
}

func latestDeployment(r *route.Request, s *store.Snapshot) (*model.Deployment, error) {
	return store.LatestDeployment(s, jobKey(r)), nil
}

func readDeployment(r *route.Request, s *store.Snapshot) (*model.Deployment, error) {
	return find(r, s, store.Deployments, "deployment")
}

func deploymentAllocs(r *route.Request, s *store.Snapshot) ([]*model.Alloc, error) {
	id, err := r.ID("deployment")
	d := store.Deployments.Get(s.Unwatched(), id)
	if d == nil {
		store.Allocs.Watch(s, nil)
		return nil, err
	}
	return slices.DeleteFunc(store.AllocsByJob.List(s, d.JobKey), func(alloc *model.Alloc) bool { return alloc.Deployment != id }), nil
}

type deploymentRequest struct {
	DeploymentID                                 model.ID
	All, Pause                                   bool
	Groups                                       []string
	HealthyAllocationIDs, UnhealthyAllocationIDs []model.ID
}

type deploymentReply struct {
	store.DeploymentOutcome
	EvalCreateIndex, DeploymentModifyIndex, Index uint64
}

// write commits a command, whose ID and outcome these point at.
func (body *deploymentRequest) write(r *route.Request, command store.Command, id *model.ID, outcome *store.DeploymentOutcome) (_ deploymentReply, err error) {
	if *id, err = r.ID("deployment"); err != nil {
		return deploymentReply{}, err
	}
	if cmp.Or(body.DeploymentID, *id) != *id {
		return deploymentReply{}, model.Invalidf("Deployment ID does not match")
	}
	index, err := r.Write(command)
	return deploymentReply{*outcome, index, index, index}, err
}

func promoteDeployment(r *route.Request, body *deploymentRequest) (deploymentReply, error) {
	c := store.PromoteDeployment{Groups: body.Groups}
	if body.All {
		c.Groups = nil
	} else if len(c.Groups) == 0 {
		return deploymentReply{}, model.Invalidf("name the Groups to promote, or set All")
	}
	return body.write(r, &c, &c.ID, &c.Outcome)
}

func pauseDeployment(r *route.Request, body *deploymentRequest) (deploymentReply, error) {
	c := store.PauseDeployment{Pause: body.Pause}
	return body.write(r, &c, &c.ID, &c.Outcome)
}

func failDeployment(r *route.Request, body *deploymentRequest) (deploymentReply, error) {
	var c store.FailDeployment
	return body.write(r, &c, &c.ID, &c.Outcome)
}

// unblockDeployment has nothing to do: only a multiregion job's deployment is ever blocked.
func unblockDeployment(r *route.Request) (deploymentReply, error) {
	_, err := readDeployment(r, r.State())
	r.SetIndex(0)
	return deploymentReply{}, err
}

func judgeAllocs(r *route.Request, body *deploymentRequest) (deploymentReply, error) {
	c := store.JudgeAllocs{Healthy: body.HealthyAllocationIDs, Unhealthy: body.UnhealthyAllocationIDs}
	if len(c.Healthy)+len(c.Unhealthy) == 0 {
		return deploymentReply{}, model.Invalidf("must specify at least one healthy/unhealthy allocation ID")
	}
	return body.write(r, &c, &c.ID, &c.Outcome)
}
