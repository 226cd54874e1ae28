package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A deployment moves in the same commit as the allocations that move it, so no
// election can come between a verdict and what follows from it. Only its deadline needs a controller.

const unhealthyReason = "Failed due to unhealthy allocations"

func beginDeployment(tx *Tx, job *model.Job, groups map[string]model.DeploymentGroup, cause *model.Eval) *model.Deployment {
	d := &model.Deployment{
		ID: tx.NewID(), JobKey: job.Key(), JobVersion: job.Version, JobCreateIndex: job.CreateIndex,
		JobModifyIndex: job.ModifyIndex, JobSpecModifyIndex: job.JobModifyIndex,
		TaskGroups: groups, EvalPriority: job.Priority, CreateTime: int64(tx.Now), ModifyTime: int64(tx.Now),
	}
	if cause != nil {
		d.EvalPriority = cause.Priority
	}
	run(d)
	Deployments.Put(tx, d)
	return d
}

// editDeployment stores and returns a changed copy of a deployment.
func editDeployment(tx *Tx, old *model.Deployment, edit func(*model.Deployment)) *model.Deployment {
	d := new(*old)
	d.TaskGroups, d.ModifyTime = maps.Clone(old.TaskGroups), int64(tx.Now)
	edit(d)
	Deployments.Put(tx, d)
	return d
}

func groupNames(d *model.Deployment) []string { return slices.Sorted(maps.Keys(d.TaskGroups)) }

func evaluateDeployment(tx *Tx, d *model.Deployment) model.ID {
	eval := newEval(tx, Jobs.Get(tx, d.JobKey).JobVersion, model.DeploymentMoved)
	eval.Priority = cmp.Or(d.EvalPriority, eval.Priority)
	if eval.JobModifyIndex == d.JobSpecModifyIndex {
		eval.DeploymentID = d.ID
	}
	Evals.Put(tx, eval)
	return eval.ID
}

// run marks a deployment as running, and says what it waits for.
func run(d *model.Deployment) {
	d.Status, d.StatusDescription = model.DeploymentRunning, "Deployment is running"
	switch waiting, automatic := awaitingPromotion(d); {
	case len(waiting) == 0:
	case automatic:
		d.StatusDescription = "Deployment is running pending automatic promotion"
	default:
		d.StatusDescription = "Deployment is running but requires manual promotion"
	}
}

// awaitingPromotion lists the groups that do, and reports whether all of them promote themselves.
func awaitingPromotion(d *model.Deployment) (names []string, automatic bool) {
	automatic = true
	for name, g := range d.TaskGroups {
		if g.AwaitsPromotion() {
			names, automatic = append(names, name), automatic && g.AutoPromote
		}
	}
	slices.Sort(names)
	return names, automatic
}

// progressed gives a group its full time again.
func progressed(g model.DeploymentGroup, now model.Instant) model.DeploymentGroup {
	if g.ProgressDeadline > 0 {
		g.RequireProgressBy = now.Add(g.ProgressDeadline)
	}
	return g
}

func promote(tx *Tx, d *model.Deployment, groups []string) {
	for _, name := range groups {
		g := progressed(d.TaskGroups[name], tx.Now)
		g.Promoted = true
		d.TaskGroups[name] = g
		for _, id := range g.PlacedCanaries {
			// One that is no longer live stays a canary, so that it never stands for its index.
			if alloc := Allocs.Get(tx, id); alloc != nil && alloc.Live() {
				editAlloc(tx, id, func(alloc *model.Alloc) { alloc.Canary, alloc.AllocModifyIndex = false, tx.Index })
			}
		}
	}
	if d.Status == model.DeploymentRunning {
		run(d)
	}
}

func fail(tx *Tx, d *model.Deployment, reason string) {
	d.Status, d.StatusDescription = model.DeploymentFailed, reason
	if !slices.ContainsFunc(groupNames(d), func(name string) bool { return d.TaskGroups[name].AutoRevert }) {
		return
	}
	switch job, stable := Jobs.Get(tx, d.JobKey), rollbackTarget(tx, d); {
	case stable == nil:
		d.StatusDescription += " - no stable job version to auto revert to"
	case stable.Equal(&job.JobSpec):
		d.StatusDescription += fmt.Sprintf(" - not rolling back to stable job version %d as current job has same specification", stable.Version)
	case Admit(tx, &stable.JobSpec) != nil:
		d.StatusDescription += fmt.Sprintf(" - not rolling back to stable job version %d: %v", stable.Version, Admit(tx, &stable.JobSpec))
	default:
		d.StatusDescription += fmt.Sprintf(" - rolling back to job version %d", stable.Version)
		revert(tx, job, stable)
	}
}

// rollbackTarget returns the latest stable version before a deployment's, or nil.
func rollbackTarget(tx *Tx, d *model.Deployment) (stable *model.Job) {
	for version := range Versions(tx, d.JobKey) {
		if version.Stable && version.Version < d.JobVersion {
			stable = version
		}
	}
	return stable
}

// superviseDeployments moves on the deployments whose jobs or allocations a command changed.
func superviseDeployments(tx *Tx) {
	for _, change := range Jobs.Written(tx) {
		cancelOutdated(tx, change.Row().Key())
	}
	var order []model.ID
	moves := map[model.ID][]allocChange{}
	for _, change := range Deployments.Written(tx) {
		order = append(order, change.Row().ID)
	}
	for _, change := range Allocs.Written(tx) {
		if alloc := change.New; alloc != nil && !alloc.Deployment.IsZero() && shareOf(change.Old, alloc.Deployment) != shareOf(alloc, alloc.Deployment) {
			if moves[alloc.Deployment] == nil {
				order = append(order, alloc.Deployment)
			}
			moves[alloc.Deployment] = append(moves[alloc.Deployment], change)
		}
	}
	done := map[model.ID]bool{}
	for _, id := range order {
		if d := Deployments.Get(tx, id); d != nil && !done[id] {
			done[id] = true
			advance(tx, d, moves[id])
		}
	}
}

func cancelOutdated(tx *Tx, key model.JobKey) {
	d, job := ActiveDeployments.First(tx, key), Jobs.Get(tx, key)
	if d == nil || job != nil && job.JobModifyIndex == d.JobSpecModifyIndex {
		return
	}
	editDeployment(tx, d, func(d *model.Deployment) {
		d.Status, d.StatusDescription = model.DeploymentCancelled, "Cancelled due to newer version of job"
		if job == nil || job.Stop {
			d.StatusDescription = "Cancelled because job is stopped"
		}
	})
}

// A share is what one allocation adds to its deployment's counts.
type share struct{ placed, healthy, healthyCanary, unhealthy int }

func shareOf(alloc *model.Alloc, deployment model.ID) (s share) {
	if alloc == nil || alloc.Deployment != deployment {
		return s
	}
	switch s.placed = 1; {
	case alloc.Health == model.Unhealthy:
		s.unhealthy = 1
	// Only while it serves, or its successor would count for the same seat again.
	case alloc.Health == model.Healthy && alloc.Live() && alloc.Status != model.AllocUnknown && alloc.Next.IsZero():
		if s.healthy = 1; alloc.Canary {
			s.healthyCanary = 1
		}
	}
	return s
}

// advance counts the changes of a deployment's allocations, and takes the step that they lead to.
func advance(tx *Tx, old *model.Deployment, changes []allocChange) {
	if !old.Active() && old.ModifyIndex != tx.Index {
		return // its counts stay as they were at its end
	}
	var evaluate bool
	d := editDeployment(tx, old, func(d *model.Deployment) {
		var doomed bool
		for _, change := range changes {
			before, g := d.TaskGroups[change.New.Group], count(tx, d, change)
			d.TaskGroups[change.New.Group] = g
			evaluate = evaluate || g.HealthyAllocs > before.HealthyAllocs && g.Outdated > 0 && !g.AwaitsPromotion()
			// With a deadline, a replacement still has its chance.
			doomed = doomed || g.UnhealthyAllocs > before.UnhealthyAllocs && g.ProgressDeadline == 0
		}
		waiting, automatic := awaitingPromotion(d)
		switch {
		case !d.Active():
			evaluate = false
		case doomed:
			fail(tx, d, unhealthyReason)
			evaluate = true
		case d.Status == model.DeploymentPaused:
			evaluate = false
		case len(waiting) > 0 && automatic && !slices.ContainsFunc(waiting, func(name string) bool { return !d.TaskGroups[name].Promotable() }):
			promote(tx, d, waiting)
			evaluate = true
		}
		if d.Status == model.DeploymentRunning && !slices.ContainsFunc(groupNames(d), func(name string) bool { return !d.TaskGroups[name].Done() }) {
			d.Status, d.StatusDescription = model.DeploymentSuccessful, "Deployment completed successfully"
			editVersion(tx, model.VersionKey{JobKey: d.JobKey, Version: d.JobVersion}, func(job *model.Job) { job.Stable = true })
		}
	})
	if evaluate {
		evaluateDeployment(tx, d)
	}
}

func count(tx *Tx, d *model.Deployment, change allocChange) model.DeploymentGroup {
	alloc := change.New
	g, was, is := d.TaskGroups[alloc.Group], shareOf(change.Old, d.ID), shareOf(alloc, d.ID)
	resting := g.Done() || g.Promotable()
	g.PlacedAllocs += is.placed - was.placed
	g.HealthyAllocs += is.healthy - was.healthy
	g.HealthyCanaries += is.healthyCanary - was.healthyCanary
	g.UnhealthyAllocs += is.unhealthy - was.unhealthy
	if alloc.Canary && was.placed == 0 {
		g.PlacedCanaries = append(slices.Clip(g.PlacedCanaries), alloc.ID)
	}
	if g.RequireProgressBy == 0 || is.healthy > was.healthy || resting {
		g = progressed(g, tx.Now)
	}
	return g
}
