package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

var _ = command[*Plan]("plan", Placement)

// A Plan is the scheduler's decision about one job. The scheduler's ledger has
// reserved its capacity, so applying it checks only that what it read still holds.
type Plan struct {
	Job              model.JobKey
	JobModifyIndex   uint64   // of the version that it read; 0 if there was none
	SnapshotIndex    uint64   // of the state that it read
	Deployment       model.ID `msg:",omitzero"` // the version's, if it had one
	DeploymentStatus model.DeploymentStatus

	// Rollout holds the deployment's groups. Without a Deployment, it makes one.
	Rollout       map[string]model.DeploymentGroup `msg:",omitempty"`
	Place         []model.Placement                `msg:",omitempty"`
	Oversubscribe bool                             `msg:",omitempty"`
	Update        []model.ID                       `msg:",omitempty"` // to the current version, in place
	Stop          []model.Stop                     `msg:",omitempty"`
	Disconnect    []model.ID                       `msg:",omitempty"`
	Reconnect     []model.ID                       `msg:",omitempty"`
	Stay          []model.ID                       `msg:",omitempty"` // their moves find no room
	Followups     []model.Followup                 `msg:",omitempty"`

	// Evals are the evaluations that the plan answers. The first gets the credit.
	Evals  []model.ID
	Cancel []model.ID `msg:",omitempty"` // evaluations that it makes needless
	// More says that the rest did not fit in one entry, so the evaluations stay open.
	More        bool                        `msg:",omitempty"`
	Shortfalls  map[string]*model.Shortfall `msg:",omitempty"`
	Queued      map[string]int              `msg:",omitempty"` // how many of each group wait for room
	Fault       string                      `msg:",omitempty"` // why the scheduler could not decide
	Hold        *model.Hold                 `msg:",omitempty"` // what they wait for besides
	Annotations model.Annotations           `msg:",omitempty"`

	// Sequel is set by a plan that leaves a blocked evaluation, and is to be written next. It
	// completes the others, so that the event stream has the two steps at two indexes, as Nomad's does.
	Sequel *Plan `msg:"-"`
	// Blocked and Rolled are, in a sequel, the evaluation and the deployment of the plan before.
	Blocked model.ID `msg:",omitzero"`
	Rolled  model.ID `msg:",omitzero"`
}

// Changes counts what the plan does to allocations.
func (p *Plan) Changes() int {
	return len(p.Place) + len(p.Update) + len(p.Stop) + len(p.Disconnect) + len(p.Reconnect) + len(p.Stay) + len(p.Followups)
}

// Acts reports whether the plan changes any allocation.
func (p *Plan) Acts() bool { return p.Changes() > 0 }

func (p *Plan) apply(tx *Tx) error {
	job := Jobs.Get(tx, p.Job)
	if err := p.check(tx, job); err != nil {
		return err
	}
	deployment := p.deploy(tx, job)
	p.settle(tx)
	for _, id := range p.Update {
		editAlloc(tx, id, func(alloc *model.Alloc) {
			alloc.Job, alloc.EvalID, alloc.AllocModifyIndex = job.JobVersion, p.Evals[0], tx.Index
			if p.enrol(alloc, deployment, false); alloc.Deployment == deployment.ID && !deployment.ID.IsZero() {
				alloc.Health, alloc.HealthTime = model.HealthUnset, 0
			}
		})
	}
	evaluated := jobSet{}
	for i := range p.Place {
		p.place(tx, job, deployment, &p.Place[i], evaluated)
	}
	for _, followup := range p.Followups {
		eval := newEval(tx, job.JobVersion, model.AllocFailure)
		eval.WaitUntil, eval.PreviousEval, eval.StatusDescription = followup.At, p.Evals[0], "created for delayed rescheduling"
		if first := Allocs.Get(tx, followup.Allocs[0]); first != nil && first.Status == model.AllocUnknown {
			eval.TriggeredBy, eval.StatusDescription = model.DisconnectTimeout, "created for delayed disconnect timeout"
		}
		Evals.Put(tx, eval)
		for _, id := range followup.Allocs {
			editAlloc(tx, id, func(alloc *model.Alloc) { alloc.FollowupEval = eval.ID })
		}
	}
	if !p.More {
		p.conclude(tx, job, cmp.Or(deployment.ID, p.Rolled))
	} else if p.Annotations != nil {
		editEval(tx, p.Evals[0], func(eval *model.Eval) { eval.PlanAnnotations = p.Annotations })
	}
	return nil
}

func (p *Plan) check(tx *Tx, job *model.Job) error {
	var current uint64
	if job != nil {
		current = job.JobModifyIndex
	}
	if current != p.JobModifyIndex {
		return fmt.Errorf("%w: job %s", ErrStale, p.Job.JobID)
	}
	if d := Deployments.Get(tx, p.Deployment); d != nil && d.Status != p.DeploymentStatus {
		return fmt.Errorf("%w: deployment %s", ErrStale, d.ID)
	}
	if len(p.Place) > 0 {
		if err := checkQuotaUnchanged(tx, p.Job.Namespace, p.SnapshotIndex); err != nil {
			return err
		}
	}
	for i := range p.Place {
		placed := &p.Place[i]
		if node := Nodes.Get(tx, placed.NodeID); node == nil || node.ModifyIndex > p.SnapshotIndex {
			return fmt.Errorf("%w: node %s", ErrStale, placed.NodeID)
		}
		if !placed.Like.IsZero() && Allocs.Get(tx, placed.Like) == nil {
			return fmt.Errorf("%w: allocation %s", ErrStale, placed.Like)
		}
	}
	// One that was out of reach has been heard of, and may have finished its work.
	givenUp := slices.Clip(p.Disconnect)
	for _, stop := range p.Stop {
		if stop.Lost {
			givenUp = append(givenUp, stop.ID)
		}
	}
	for _, id := range givenUp {
		if alloc := Allocs.Get(tx, id); alloc != nil && alloc.ModifyIndex > p.SnapshotIndex {
			return fmt.Errorf("%w: allocation %s", ErrStale, id)
		}
	}
	if job != nil && job.Type.Finite() && p.redoes(tx) {
		return fmt.Errorf("%w: work of job %s has finished", ErrStale, p.Job.JobID)
	}
	return nil
}

// redoes reports whether the plan stops or replaces an allocation of the job's version that has completed since it was read.
func (p *Plan) redoes(tx *Tx) bool {
	finished := func(id model.ID) bool {
		alloc := Allocs.Get(tx, id)
		return alloc != nil && alloc.ModifyIndex > p.SnapshotIndex && alloc.Job.JobModifyIndex == p.JobModifyIndex &&
			alloc.Desired == model.DesiredRun && alloc.Status == model.AllocComplete
	}
	return slices.ContainsFunc(p.Stop, func(stop model.Stop) bool { return finished(stop.ID) }) ||
		slices.ContainsFunc(p.Place, func(placed model.Placement) bool { return !placed.Previous.IsZero() && finished(placed.Previous) })
}

// settle changes the statuses of allocations.
func (p *Plan) settle(tx *Tx) {
	for _, id := range p.Disconnect {
		editAlloc(tx, id, func(alloc *model.Alloc) {
			alloc.Status, alloc.UnknownSince, alloc.AllocModifyIndex = model.AllocUnknown, tx.Now, tx.Index
		})
	}
	for _, id := range p.Reconnect {
		editAlloc(tx, id, func(alloc *model.Alloc) {
			alloc.UnknownSince, alloc.Next, alloc.FollowupEval = 0, model.ID{}, model.ID{}
		})
	}
	evaluated := jobSet{}
	for _, id := range p.Stay {
		endMove(tx, BegunMoves.First(tx, id), model.MoveDropped, "its new node or its quota can no longer take it", evaluated)
	}
	for _, stop := range p.Stop {
		editAlloc(tx, stop.ID, func(alloc *model.Alloc) {
			if alloc.Desired == model.DesiredRun {
				alloc.Desired, alloc.DesiredDescription = model.DesiredStop, shared(stop.Reason)
			}
			if stop.Replace {
				alloc.Transition |= model.Replace
			}
			if alloc.AllocModifyIndex = tx.Index; stop.Lost {
				alloc.Status = model.AllocLost
			}
		})
	}
}

// deploy makes or updates the deployment, and returns it: an empty one if none is under way.
func (p *Plan) deploy(tx *Tx, job *model.Job) *model.Deployment {
	if p.Rollout == nil {
		return new(model.Deployment)
	}
	if p.Deployment.IsZero() {
		return beginDeployment(tx, job, p.Rollout, Evals.Get(tx, p.Evals[0]))
	}
	return editDeployment(tx, Deployments.Get(tx, p.Deployment), func(d *model.Deployment) {
		for name, planned := range p.Rollout {
			g := d.TaskGroups[name]
			g.DesiredTotal, g.DesiredCanaries, g.Outdated = planned.DesiredTotal, planned.DesiredCanaries, planned.Outdated
			d.TaskGroups[name] = g
		}
	})
}

// enrol puts an allocation of the current version in the deployment, if that covers its group.
func (p *Plan) enrol(alloc *model.Alloc, d *model.Deployment, canary bool) {
	alloc.Deployment, alloc.Canary = model.ID{}, false
	if group, ok := d.TaskGroups[alloc.Group]; ok {
		alloc.Deployment, alloc.Canary = d.ID, canary && !group.Promoted
	}
}

func (p *Plan) place(tx *Tx, job *model.Job, d *model.Deployment, placed *model.Placement, evaluated jobSet) {
	version := job.JobVersion
	if !placed.Like.IsZero() {
		version = Allocs.Get(tx, placed.Like).Job
	}
	alloc := &model.Alloc{
		ID: placed.ID, NodeID: placed.NodeID, EvalID: p.Evals[0],
		Job: version, Group: version.Group(placed.Group).Name, Index: placed.Index,
		Ports: placed.Ports, Cores: placed.Cores, CoreMHz: placed.CoreMHz, Volumes: placed.Volumes, Oversubscribed: p.Oversubscribe,
		Score: placed.Score, Previous: placed.Previous, Reschedules: placed.Reschedules,
		AllocModifyIndex: tx.Index, CreateTime: tx.Now, ModifyTime: tx.Now,
	}
	if placed.Like.IsZero() {
		p.enrol(alloc, d, placed.Canary)
	}
	for _, id := range placed.Evict {
		if victim := Allocs.Get(tx, id); victim != nil && victim.Live() {
			alloc.Preempted = append(alloc.Preempted, id)
			editAlloc(tx, id, func(victim *model.Alloc) {
				victim.Desired, victim.DesiredDescription = model.DesiredEvict, "Preempted by alloc ID "+alloc.ID.String()
				victim.PreemptedBy, victim.AllocModifyIndex = alloc.ID, tx.Index
			})
			evaluated.evaluate(tx, victim, model.Preempted)
		}
	}
	if previous := Allocs.Get(tx, placed.Previous); previous != nil {
		alloc.Turn.Failed = previous.Turn.Failed && alloc.TaskGroup().RestartsInTurns()
	}
	Allocs.Put(tx, alloc)
	claimVolumes(tx, alloc)
	if !placed.Previous.IsZero() {
		editAlloc(tx, placed.Previous, func(previous *model.Alloc) { previous.Next = placed.ID })
	}
}

// conclude records the outcome, and leaves one blocked evaluation if any work waits for room.
func (p *Plan) conclude(tx *Tx, job *model.Job, deployment model.ID) {
	for _, id := range p.Cancel {
		editEval(tx, id, func(eval *model.Eval) {
			eval.Status, eval.StatusDescription = model.EvalCanceled, "canceled after more recent eval was processed"
		})
	}
	gate := Gates.Get(tx, p.Job)
	queued, waiting := map[string]int{}, gate.Shut()
	if job != nil {
		for _, group := range job.TaskGroups {
			queued[group.Name], waiting = p.Queued[group.Name], waiting || p.Queued[group.Name] > 0
		}
	}
	blocked := p.Blocked
	if first := Evals.Get(tx, p.Evals[0]); waiting && first != nil && blocked.IsZero() {
		if blocked = first.ID; first.Status != model.EvalBlocked {
			eval := newEval(tx, job.JobVersion, model.QueuedAllocs)
			p.block(eval, gate)
			eval.Priority, eval.PreviousEval, eval.FailedTGAllocs, eval.SnapshotIndex = first.Priority, first.ID, p.Shortfalls, p.SnapshotIndex
			Evals.Put(tx, eval)
			p.Sequel = &Plan{
				Job: p.Job, JobModifyIndex: p.JobModifyIndex, SnapshotIndex: p.SnapshotIndex, Evals: p.Evals,
				Shortfalls: p.Shortfalls, Queued: p.Queued, Annotations: p.Annotations, Blocked: eval.ID, Rolled: deployment,
			}
			return
		}
	}
	for _, id := range p.Evals {
		editEval(tx, id, func(eval *model.Eval) {
			eval.FailedTGAllocs, eval.QueuedAllocations, eval.SnapshotIndex = p.Shortfalls, queued, p.SnapshotIndex
			if !deployment.IsZero() {
				eval.DeploymentID = deployment
			}
			if id == p.Evals[0] && p.Annotations != nil {
				eval.PlanAnnotations = p.Annotations
			}
			switch {
			case p.Fault != "":
				eval.Status, eval.StatusDescription = model.EvalFailed, p.Fault
			case id == blocked:
				p.block(eval, gate)
			default:
				eval.Hold, eval.QuotaLimitReached = nil, ""
				eval.Status, eval.StatusDescription, eval.BlockedEval = model.EvalComplete, "", blocked
			}
		})
	}
}

// block has an evaluation wait, and say what for.
func (p *Plan) block(eval *model.Eval, gate *model.Gate) {
	eval.Status, eval.StatusDescription = model.EvalBlocked, "created to place remaining allocations"
	switch eval.Hold, eval.QuotaLimitReached = p.Hold, ""; {
	case p.Hold != nil:
		eval.StatusDescription, eval.QuotaLimitReached = p.Hold.Reason, p.Hold.Quota
	case gate.Shut():
		eval.StatusDescription = describeGate(gate)
	}
}
