package store

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A gate opens in the same commit as the change that lets it, and has its job evaluated then.
// So a job that waits behind one costs the scheduler nothing, and no election can lose its turn.

// Gates has a row for each job that waits for a dependency, or that is in a queue or was let out of one.
var Gates = define("gates", func(g *model.Gate) model.JobKey { return g.JobKey }, model.JobKey.Compare)

// awaitDependencies shuts a gate on a version that somebody has asked for. Scaling and
// rolling back do not call it, since they are how a job that runs is kept running.
func awaitDependencies(tx *Tx, old, job *model.Job) {
	if len(job.DependsOn) == 0 || job.Stop || job.IsParent() {
		return
	}
	was := Gates.Get(tx, job.Key())
	if was != nil && was.Stage == model.Admitted {
		return
	}
	gate := newGate(job, model.Awaiting)
	gate.Serving = old != nil && !old.Stop && !old.Type.Finite() && (was == nil || was.Serving)
	Gates.Put(tx, gate)
}

func newGate(job *model.Job, stage model.Stage) *model.Gate {
	gate := &model.Gate{JobKey: job.Key(), Stage: stage}
	if job.Dispatched {
		gate.Queue, gate.Priority, gate.Arrival = job.ParentID, job.Priority, job.CreateIndex
	}
	return gate
}

// A gatekeeper moves gates on after one command.
type gatekeeper struct {
	tx        *Tx
	standings *Standings
	queues    []model.JobKey // those that may have a turn to give
}

// keepGates follows summarize, since it reads jobs' statuses. It changes none: a job behind a gate is not dead.
func keepGates(tx *Tx) {
	k := gatekeeper{tx: tx}
	for _, change := range Jobs.Written(tx) {
		k.followQueue(change.Old, change.New)
	}
	if Gates.Len(tx) == 0 {
		return
	}
	k.standings = NewStandings(tx)
	for _, key := range touchedJobs(tx) {
		if gate := Gates.Get(tx, key); gate != nil {
			k.review(gate)
		}
		k.wakeDependents(key)
	}
	for _, queue := range k.queues {
		k.admit(queue)
	}
}

// touchedJobs lists once each job that a command has changed anything of, and its parent.
func touchedJobs(tx *Tx) (keys []model.JobKey) {
	touch := func(job *model.JobVersion) {
		keys = append(keys, job.Key())
		if parent, ok := job.Parent(); ok {
			keys = append(keys, parent)
		}
	}
	for _, change := range Jobs.Written(tx) {
		touch(change.Row().JobVersion)
	}
	for _, change := range Allocs.Written(tx) {
		touch(change.Row().Job)
	}
	for _, change := range Deployments.Written(tx) {
		keys = append(keys, change.Row().JobKey)
	}
	slices.SortFunc(keys, model.JobKey.Compare)
	return slices.Compact(keys)
}

// review takes a gate as far as it can go without a turn, or away if its job has ended.
func (k *gatekeeper) review(gate *model.Gate) {
	switch job := Jobs.Get(k.tx, gate.JobKey); {
	case job == nil || job.Status == model.JobDead:
		// A dispatch that is stopped keeps its turn until its tasks have gone.
		if gate.Shut() || !hasUnendedAlloc(k.tx, gate.JobKey) {
			Gates.Delete(k.tx, gate.JobKey)
			k.stir(gate)
		}
	case gate.Stage == model.Awaiting:
		k.advance(gate, job)
	}
}

// advance turns a gate to the first dependency that is not met, or if there is none, to what comes next.
func (k *gatekeeper) advance(gate *model.Gate, job *model.Job) {
	next := new(*gate)
	switch i := slices.IndexFunc(job.DependsOn, func(d model.Dependency) bool { return !k.standings.met(job.Namespace, d) }); {
	case i >= 0:
		next.Awaited, next.Condition = job.DependsOn[i].Job, job.DependsOn[i].Condition
	case maxRunning(k.tx, job) > 0:
		next = newGate(job, model.InLine)
		k.stir(next)
	default:
		Gates.Delete(k.tx, gate.JobKey)
		k.release(job)
		return
	}
	if *next == *gate {
		return
	}
	Gates.Put(k.tx, next)
	for _, eval := range OpenEvals.List(k.tx, gate.JobKey) {
		if eval.Status == model.EvalBlocked && eval.Hold == nil {
			editEval(k.tx, eval.ID, func(eval *model.Eval) { eval.StatusDescription = describeGate(next) })
		}
	}
}

// release has a job evaluated whose gate has opened, unless the same command has seen to that.
func (k *gatekeeper) release(job *model.Job) {
	if !some(OpenEvals.Of(k.tx, job.Key()), func(e *model.Eval) bool {
		return e.CreateIndex == k.tx.Index && e.Status == model.EvalPending && e.WaitUntil == 0
	}) {
		evaluate(k.tx, job.JobVersion, model.QueuedAllocs, 0)
	}
}

// describeGate is for a blocked evaluation, so it leaves out what changes while the gate does not.
func describeGate(gate *model.Gate) string {
	if gate.Stage == model.InLine {
		return fmt.Sprintf("waits for its turn among the dispatches of job %q", gate.Queue)
	}
	return awaitingText(model.Dependency{Job: gate.Awaited, Condition: gate.Condition})
}

func hasUnendedAlloc(r table.Reader, job model.JobKey) bool {
	return some(AllocsByJob.Of(r, job), func(a *model.Alloc) bool { return !a.Status.Terminal() })
}
