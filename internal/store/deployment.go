package store

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore DeploymentOutcome allocChange

// Deployments holds the deployments by ID.
var Deployments = define("deployments", func(d *model.Deployment) model.ID { return d.ID }, model.ID.Compare)

// The indexes of Deployments.
var (
	DeploymentsByAge = table.By(Deployments, func(d *model.Deployment) uint64 { return d.CreateIndex }, cmp.Compare[uint64])
	DeploymentsByJob = table.By(Deployments, func(d *model.Deployment) model.JobKey { return d.JobKey }, model.JobKey.Compare)
	// ActiveDeployments holds those that are running or paused, of which a job has at most one.
	ActiveDeployments = table.Where(Deployments, func(d *model.Deployment) (model.JobKey, bool) { return d.JobKey, d.Active() }, model.JobKey.Compare)
	// DeploymentsByDeadline holds those that run against a progress deadline.
	DeploymentsByDeadline = table.Where(Deployments, (*model.Deployment).Deadline, cmp.Compare[model.Instant])
)

var _ = []*kind{
	command[*PromoteDeployment]("deployment.promote", Operator),
	command[*PauseDeployment]("deployment.pause", Operator),
	command[*FailDeployment]("deployment.fail", Operator),
	command[*JudgeAllocs]("deployment.judge", Operator),
}

// LatestDeployment returns a job's newest deployment, or nil. A purged job's are not its namesake's.
func LatestDeployment(r table.Reader, key model.JobKey) (latest *model.Deployment) {
	job := Jobs.Get(r, key)
	for d := range DeploymentsByJob.Of(r, key) {
		if job != nil && d.JobCreateIndex == job.CreateIndex && (latest == nil || d.CreateIndex > latest.CreateIndex) {
			latest = d
		}
	}
	return latest
}

// CurrentDeployment returns the deployment of a job's current version, or nil.
func CurrentDeployment(r table.Reader, job *model.Job) *model.Deployment {
	if job != nil {
		if d := LatestDeployment(r, job.Key()); d != nil && d.JobSpecModifyIndex == job.JobModifyIndex {
			return d
		}
	}
	return nil
}

// DeploymentOutcome is the result of a command on a deployment.
type DeploymentOutcome struct {
	EvalID             model.ID
	RevertedJobVersion *uint64
}

// act changes a deployment that has not ended, and has its job evaluated.
func (o *DeploymentOutcome) act(tx *Tx, id model.ID, verb string, change func(*model.Deployment) error) (err error) {
	old := Deployments.Get(tx, id)
	switch {
	case old == nil:
		return model.NotFoundf("deployment not found")
	case !old.Active():
		return model.Invalidf("can't %s terminal deployment", verb)
	}
	d := editDeployment(tx, old, func(d *model.Deployment) { err = change(d) })
	if err != nil {
		return err
	}
	if job := Jobs.Get(tx, d.JobKey); job.Version != d.JobVersion {
		o.RevertedJobVersion = &rollbackTarget(tx, d).Version
	}
	o.EvalID = evaluateDeployment(tx, d)
	return nil
}

// PromoteDeployment accepts the canaries of some groups, or with none named of all.
type PromoteDeployment struct {
	ID     model.ID
	Groups []string

	Outcome DeploymentOutcome `msg:"-"`
}

func (c *PromoteDeployment) apply(tx *Tx) error {
	return c.Outcome.act(tx, c.ID, "promote", func(d *model.Deployment) error {
		var ready []string
		for _, name := range c.Groups {
			if _, ok := d.TaskGroups[name]; !ok {
				return model.Invalidf("the deployment has no task group %q", name)
			}
		}
		for _, name := range groupNames(d) {
			switch g := d.TaskGroups[name]; {
			case !g.AwaitsPromotion() || len(c.Groups) > 0 && !slices.Contains(c.Groups, name):
			case !g.Promotable():
				return model.Conflictf("Task group %q has %d/%d healthy allocations", name, g.HealthyCanaries, g.DesiredCanaries)
			default:
				ready = append(ready, name)
			}
		}
		if len(ready) == 0 {
			return model.Invalidf("no canaries to promote")
		}
		promote(tx, d, ready)
		return nil
	})
}

// PauseDeployment pauses or resumes a deployment.
type PauseDeployment struct {
	ID    model.ID
	Pause bool

	Outcome DeploymentOutcome `msg:"-"`
}

func (c *PauseDeployment) apply(tx *Tx) error {
	if c.Pause {
		return c.Outcome.act(tx, c.ID, "pause", func(d *model.Deployment) error {
			d.Status, d.StatusDescription = model.DeploymentPaused, "Deployment is paused"
			return nil
		})
	}
	return c.Outcome.act(tx, c.ID, "resume", func(d *model.Deployment) error {
		for name, g := range d.TaskGroups {
			if g.RequireProgressBy != 0 && d.Status == model.DeploymentPaused { // the pause is not held against it
				d.TaskGroups[name] = progressed(g, tx.Now)
			}
		}
		run(d)
		return nil
	})
}

// FailDeployment ends a deployment, and reverts its job if it says so.
type FailDeployment struct {
	ID model.ID
	// Overdue fails it only if it has missed its progress deadline.
	Overdue bool

	Outcome DeploymentOutcome `msg:"-"`
}

func (c *FailDeployment) apply(tx *Tx) error {
	reason := "Deployment marked as failed"
	if c.Overdue {
		reason = "Failed due to progress deadline"
		if d := Deployments.Get(tx, c.ID); d == nil {
			return nil
		} else if deadline, ok := d.Deadline(); !ok || deadline > tx.Now {
			return nil
		}
	}
	return c.Outcome.act(tx, c.ID, "fail", func(d *model.Deployment) error { fail(tx, d, reason); return nil })
}

// JudgeAllocs sets the health of a deployment's allocations by hand. One that is unhealthy fails it.
type JudgeAllocs struct {
	ID                 model.ID
	Healthy, Unhealthy []model.ID

	Outcome DeploymentOutcome `msg:"-"`
}

func (c *JudgeAllocs) apply(tx *Tx) error {
	return c.Outcome.act(tx, c.ID, "set health of allocations for a", func(d *model.Deployment) error {
		for i, id := range slices.Concat(c.Healthy, c.Unhealthy) {
			if alloc := Allocs.Get(tx, id); alloc == nil || alloc.Deployment != d.ID {
				return model.Invalidf("alloc %q is not part of deployment %q", id, d.ID)
			}
			editAlloc(tx, id, func(alloc *model.Alloc) {
				if alloc.Health, alloc.HealthTime = model.Healthy, tx.Now; i >= len(c.Healthy) {
					alloc.Health = model.Unhealthy
				}
			})
		}
		if len(c.Unhealthy) > 0 {
			fail(tx, d, unhealthyReason)
		}
		return nil
	})
}

type allocChange = table.Change[*model.Alloc]
