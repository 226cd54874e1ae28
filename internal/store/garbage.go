package store

import (
	"sync"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore Garbage uses

var _ = []*kind{
	command[*Collect]("collect", Operator),
	command[*DeleteEvals]("eval.delete", Operator),
}

// Cutoffs holds, for each kind of row, the time by which one must have ended to be collected.
type Cutoffs struct {
	Job, Eval, BatchEval, Deployment, Node model.Instant
}

// Garbage judges which rows nothing needs any more. It remembers what it has read of
// each job, so it is good for one state, and that state with allocations removed.
type Garbage struct {
	state  table.Reader
	before Cutoffs
	uses   map[model.JobKey]uses
	needed func() map[model.JobKey]bool // by other jobs, as dependencies
}

// uses holds the evaluations and deployments that a job still refers to.
type uses map[model.ID]bool

// NewGarbage returns a judge of the state.
func NewGarbage(state table.Reader, before Cutoffs) *Garbage {
	return &Garbage{state, before, map[model.JobKey]uses{}, sync.OnceValue(func() map[model.JobKey]bool { return dependedOn(state) })}
}

// Job reports whether a job is over for good, and no other rests on it. A service at a count of 0 is not over.
func (g *Garbage) Job(job *model.Job) bool {
	key := job.Key()
	if job.Status != model.JobDead || job.DeadSince > g.before.Job || !job.Stop && !job.Type.Finite() ||
		OpenEvals.First(g.state, key) != nil || ActiveDeployments.First(g.state, key) != nil {
		return false
	}
	for version := range Versions(g.state, key) {
		if version.VersionTag != nil {
			return false
		}
	}
	return !hasUnendedAlloc(g.state, key) && !g.needed()[key] && (!job.IsParent() || headOf(g.state, key) == nil)
}

// Alloc reports whether an allocation has ended and no decision rests on it.
func (g *Garbage) Alloc(alloc *model.Alloc) bool {
	if !alloc.Status.Terminal() {
		return false
	}
	job := Jobs.Get(g.state, alloc.Job.Key())
	if g.standsForSeat(job, alloc) || hasHeir(g.state, alloc) {
		return false
	}
	if d := Deployments.Get(g.state, alloc.Deployment); d != nil && d.Active() {
		return false
	}
	return g.expired(alloc.ModifyTime, g.evalCutoff(alloc.Job.Type), job, alloc.CreateIndex)
}

// standsForSeat reports whether the scheduler would, without an allocation that has ended,
// take its work to be undone, or forget which version a halted deployment has to keep.
func (g *Garbage) standsForSeat(job *model.Job, alloc *model.Alloc) bool {
	if job == nil || job.Stop || alloc.Dismissed() {
		return false
	}
	if job.JobModifyIndex == alloc.Job.JobModifyIndex {
		return alloc.Desired == model.DesiredRun && alloc.Next.IsZero() || job.Type.Finite() && alloc.Final()
	}
	d := CurrentDeployment(g.state, job)
	return d != nil && d.Status != model.DeploymentSuccessful && alloc.Next.IsZero()
}

// Eval reports whether an evaluation is closed and no allocation refers to it.
func (g *Garbage) Eval(eval *model.Eval) bool {
	return !eval.Open() &&
		g.expired(model.Instant(eval.ModifyTime), g.evalCutoff(eval.Type), Jobs.Get(g.state, eval.JobKey), eval.CreateIndex) &&
		!g.usedBy(eval.JobKey)[eval.ID]
}

// Deployment reports whether a deployment has ended, is not its job's latest, and has no allocation left.
func (g *Garbage) Deployment(d *model.Deployment) bool {
	return !d.Active() &&
		g.expired(model.Instant(d.ModifyTime), g.before.Deployment, Jobs.Get(g.state, d.JobKey), d.CreateIndex) &&
		!g.usedBy(d.JobKey)[d.ID]
}

// Node reports whether a node is down and all its allocations have ended.
func (g *Garbage) Node(node *model.Node) bool {
	if node.Status != model.NodeDown || node.StatusUpdatedAt > g.before.Node.SecondsUp() {
		return false
	}
	for alloc := range AllocsByNode.Of(g.state, node.ID) {
		if !alloc.Status.Terminal() {
			return false
		}
	}
	return true
}

func (g *Garbage) evalCutoff(t model.JobType) model.Instant {
	if t.Finite() {
		return g.before.BatchEval
	}
	return g.before.Eval
}

// expired keeps a row whose job is gone no longer than a dead job would be kept.
func (g *Garbage) expired(changed, cutoff model.Instant, job *model.Job, created uint64) bool {
	orphan := job == nil || created < job.CreateIndex
	return changed <= cutoff || orphan && changed <= g.before.Job
}

func (g *Garbage) usedBy(key model.JobKey) uses {
	used := g.uses[key]
	if used != nil {
		return used
	}
	used = uses{}
	for alloc := range AllocsByJob.Of(g.state, key) {
		used[alloc.EvalID], used[alloc.Deployment] = true, true
	}
	if latest := LatestDeployment(g.state, key); latest != nil {
		used[latest.ID] = true
	}
	g.uses[key] = used
	return used
}

// Collect deletes those of the rows that are still garbage.
type Collect struct {
	Before      Cutoffs
	Jobs        []model.JobKey `msg:",omitempty"`
	Allocs      []model.ID     `msg:",omitempty"`
	Evals       []model.ID     `msg:",omitempty"`
	Deployments []model.ID     `msg:",omitempty"`
	Nodes       []model.ID     `msg:",omitempty"`
}

func (c *Collect) apply(tx *Tx) error {
	garbage := NewGarbage(tx, c.Before)
	for _, key := range c.Jobs {
		if job := Jobs.Get(tx, key); job != nil && garbage.Job(job) {
			purgeJob(tx, key)
		}
	}
	deleteIf(tx, Allocs, c.Allocs, garbage.Alloc)
	deleteIf(tx, Evals, c.Evals, garbage.Eval)
	deleteIf(tx, Deployments, c.Deployments, garbage.Deployment)
	deleteIf(tx, Nodes, c.Nodes, garbage.Node)
	return nil
}

func deleteIf[R table.Row](tx *Tx, t *table.Table[model.ID, R], ids []model.ID, test func(R) bool) (deleted int) {
	for _, id := range ids {
		if row := t.Get(tx, id); table.Exists(row) && test(row) {
			t.Delete(tx, id)
			deleted++
		}
	}
	return deleted
}

// DeleteEvals is an operator's way to clear a backlog while the scheduler is paused.
// It spares the evaluations of allocations that should run.
type DeleteEvals struct {
	IDs []model.ID
	All bool // refuse the whole command if any is missing or spared

	Deleted int `msg:"-"`
}

func (c *DeleteEvals) apply(tx *Tx) error {
	if !SchedulerConfig.Get(tx).PauseEvalBroker {
		return model.Conflictf("eval broker is enabled; eval broker must be paused to delete evals")
	}
	read, inUse := map[model.JobKey]bool{}, uses{}
	safe := func(eval *model.Eval) bool {
		if !read[eval.JobKey] {
			read[eval.JobKey] = true
			for alloc := range AllocsByJob.Of(tx, eval.JobKey) {
				inUse[alloc.EvalID] = inUse[alloc.EvalID] || alloc.Live()
			}
		}
		return !inUse[eval.ID]
	}
	for _, id := range c.IDs {
		switch eval := Evals.Get(tx, id); {
		case !c.All:
		case eval == nil:
			return model.NotFoundf("eval not found: %s", id)
		case !safe(eval):
			return model.Conflictf("eval %s is not safe to delete", id)
		}
	}
	c.Deleted = deleteIf(tx, Evals, c.IDs, safe)
	return nil
}
