// Package scheduler turns evaluations into plans, on the leader.
//
// There is one scheduler, and it reserves what it hands out in a ledger. So it can
// go on to the next job while earlier plans are still on their way into the log,
// and no two plans conflict. What should run is for reconcile to say, and where for place.
package scheduler

import (
	"math/rand/v2"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A Scheduler has no clock and no goroutine of its own; Run drives it.
type Scheduler struct {
	feed   *table.Feed
	random *rand.Rand
	ledger *place.Ledger
	// reserved holds the claims of placements that are not in the state yet, by allocation.
	reserved map[model.ID]place.Claim
	quotas   quotas
	queue    *queue
	gangs    map[model.JobKey]*gang // those that wait
	keepers  map[string]*gang       // by node pool
	sequels  []*store.Plan          // of plans that have landed, whose jobs are still in flight
}

// New returns a scheduler that takes up all open evaluations in the store.
func New(state *store.Store, random *rand.Rand) *Scheduler {
	s := &Scheduler{feed: state.Follow(), random: random}
	s.reset()
	return s
}

func (s *Scheduler) reset() {
	state := s.feed.Snapshot()
	s.ledger, s.reserved, s.queue = ledgerOf(state), map[model.ID]place.Claim{}, newQueue(s.sizeOf)
	s.sequels, s.quotas, s.gangs, s.keepers = nil, newQuotas(), map[model.JobKey]*gang{}, map[string]*gang{}
	for eval := range store.OpenEvals.All(state) {
		if eval.Status == model.EvalPending || eval.FailedTGAllocs != nil { // the others wait for a gate
			s.queue.add(eval)
		}
	}
}

// sizeOf is about how many allocations a job has when all are placed.
func (s *Scheduler) sizeOf(key model.JobKey) int {
	state := s.feed.Snapshot()
	switch job := store.Jobs.Get(state, key); {
	case job == nil:
		return 0
	case job.Type.PerNode():
		return job.TotalCount() * store.Nodes.Len(state)
	default:
		return job.TotalCount()
	}
}

func ledgerOf(state *store.Snapshot) *place.Ledger {
	ledger := place.NewLedger()
	for node := range store.Nodes.All(state) {
		ledger.SetNode(node)
	}
	for alloc := range store.Allocs.All(state) {
		if alloc.Live() {
			ledger.Hold(place.ClaimOf(alloc))
		}
	}
	return ledger
}

// catchUp brings the ledger and the queue up to the latest commit.
func (s *Scheduler) catchUp() {
	for commit := range s.feed.Commits() {
		if commit.Restored {
			s.reset()
			continue
		}
		clear(s.quotas.allowances)
		for _, change := range store.Nodes.Changes(commit) {
			if change.New == nil {
				s.ledger.RemoveNode(change.Old.ID)
			} else {
				s.ledger.SetNode(change.New)
				s.queue.roomOn(change.New.ID)
			}
		}
		reconfigured := limitsChanged(commit) || len(store.SchedulerConfig.Changes(commit)) > 0 // that may now allow preemption
		if reconfigured {
			s.queue.retryAll()
		}
		if len(s.gangs) > 0 && (reconfigured || fleetChanged(commit)) {
			s.reconsiderGangs()
		}
		for _, change := range store.Allocs.Changes(commit) {
			s.account(change.Old, change.New)
		}
		for _, change := range store.Evals.Changes(commit) {
			if change.Old == nil && change.New.Status == model.EvalPending {
				s.queue.add(change.New)
			}
		}
	}
}

func (s *Scheduler) account(old, alloc *model.Alloc) {
	switch held, holds := old != nil && old.Live(), alloc != nil && alloc.Live(); {
	case holds && !held:
		if _, ok := s.reserved[alloc.ID]; ok {
			delete(s.reserved, alloc.ID)
			s.quotas.release(alloc.Job.Key())
		} else {
			s.ledger.Hold(place.ClaimOf(alloc))
		}
	case held && !holds:
		s.ledger.Release(place.ClaimOf(old))
		s.queue.roomOn(old.NodeID)
		s.queue.retry(old.Job.Key()) // it may have waited for a host or a rack of its own
	}
}

// Next returns the plan for the most urgent job, or nil if there is nothing to do now.
// Its job is not planned again until Landed has been told of it.
func (s *Scheduler) Next(now model.Instant) *store.Plan {
	s.catchUp()
	if len(s.sequels) > 0 {
		sequel := s.sequels[0]
		s.sequels = s.sequels[1:]
		return sequel
	}
	if config := store.SchedulerConfig.Get(s.feed.Snapshot()); config == nil || config.PauseEvalBroker {
		return nil
	}
	s.renewKeeps(now)
	for {
		job, ok := s.queue.next(now, s.gain)
		if !ok {
			return nil
		}
		plan, wants := s.evaluate(job, now)
		if s.queue.wait(job, wants); plan != nil {
			return plan
		}
		s.queue.done(job, false)
	}
}

// Landed takes note that a plan was applied or refused.
func (s *Scheduler) Landed(plan *store.Plan, refused bool) {
	s.catchUp()
	s.unreserve(plan)
	if plan.Sequel != nil && !refused {
		s.sequels = append(s.sequels, plan.Sequel)
	} else {
		s.queue.done(plan.Job, refused || plan.More)
	}
}

// unreserve releases those of a plan's placements that did not become allocations.
func (s *Scheduler) unreserve(plan *store.Plan) {
	s.quotas.release(plan.Job)
	for i := range plan.Place {
		if claim, ok := s.reserved[plan.Place[i].ID]; ok {
			delete(s.reserved, plan.Place[i].ID)
			s.ledger.Release(claim)
			s.queue.roomOn(claim.Node)
		}
	}
}
