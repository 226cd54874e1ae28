// Package reconcile decides what should run: it compares a job with its allocations.
//
// It is a pure function of its input, and knows nothing of capacity.
package reconcile

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

// Why an allocation is stopped, in Nomad's words, which scripts match on.
const (
	NotNeeded   = "alloc not needed due to job update"
	Updating    = "alloc is being updated due to job update"
	NodeDown    = "alloc is lost since its node is down"
	Rescheduled = "alloc was rescheduled because it failed"
)

// Input is all that a decision depends on.
type Input struct {
	Job    *model.Job // nil once it is purged
	Allocs []*model.Alloc
	Node   func(model.ID) *model.Node // nil for one that is gone
	Now    model.Instant
}

// Result is the difference between what runs and what should.
type Result struct {
	Stop      []Stop
	Groups    []Group // those with something to do, in the job's order
	Followups []model.Followup
}

// A Stop ends an allocation, whether or not anything can be placed.
type Stop struct {
	Alloc  *model.Alloc
	Reason string
	Lost   bool
}

// Group is the work for one task group.
type Group struct {
	Spec *model.TaskGroup
	// Update holds live allocations that can take the current version without a
	// restart, if their nodes still suit them.
	Update []*model.Alloc
	// Replace holds live allocations that cannot. Each runs on until its successor has a place.
	Replace []*model.Alloc
	Place   []Place
}

// Place asks for a new allocation.
type Place struct {
	Index    uint32
	Previous *model.Alloc // one that has ended or is lost, or nil
	// Reschedules is set when Previous failed: its history, and this attempt.
	Reschedules []model.Reschedule
}

// Job returns what it takes to bring a job's allocations in line with it.
func Job(in Input) Result {
	r := reconciler{Input: in}
	byGroup := map[string][]*model.Alloc{}
	for _, alloc := range in.Allocs {
		byGroup[alloc.Group] = append(byGroup[alloc.Group], alloc)
	}
	if in.Job != nil && !in.Job.Stop {
		for _, group := range in.Job.TaskGroups {
			r.group(group, byGroup[group.Name])
			delete(byGroup, group.Name)
		}
	}
	for _, alloc := range in.Allocs {
		if byGroup[alloc.Group] != nil && !r.stopIfLost(alloc) {
			r.stop(alloc)
		}
	}
	r.Followups = followups(r.waiting)
	return r.Result
}

type reconciler struct {
	Input
	Result
	waiting []wait
}

func (r *reconciler) group(spec *model.TaskGroup, allocs []*model.Alloc) {
	holders, predecessors := r.assign(spec, allocs)
	work := Group{Spec: spec}
	restarts := map[*model.JobVersion]bool{}
	for i, alloc := range holders {
		switch index := uint32(i); {
		case alloc == nil:
			work.Place = append(work.Place, Place{Index: index, Previous: predecessors[index]})
		case alloc.Status == model.AllocFailed:
			if place, due := r.reschedule(spec, alloc); due {
				work.Place = append(work.Place, place)
			}
		case alloc.Live() && !r.current(alloc):
			if _, known := restarts[alloc.Job]; !known {
				restarts[alloc.Job] = model.Restarts(&alloc.Job.JobSpec, &r.Job.JobSpec, spec.Name)
			}
			if restarts[alloc.Job] || !r.Job.Owns(alloc) {
				work.Replace = append(work.Replace, alloc)
			} else {
				work.Update = append(work.Update, alloc)
			}
		}
	}
	if len(work.Place)+len(work.Replace)+len(work.Update) > 0 {
		r.Groups = append(r.Groups, work)
	}
}

// assign finds the allocation that holds each index, and stops the surplus. For an
// index that none holds, it finds the one whose place the next will take.
func (r *reconciler) assign(spec *model.TaskGroup, allocs []*model.Alloc) (holders []*model.Alloc, predecessors map[uint32]*model.Alloc) {
	holders, predecessors = make([]*model.Alloc, spec.Count), map[uint32]*model.Alloc{}
	slices.SortStableFunc(allocs, func(a, b *model.Alloc) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	for _, alloc := range allocs {
		lost := r.stopIfLost(alloc)
		switch {
		case !alloc.Next.IsZero():
		case lost || alloc.Status == model.AllocLost || alloc.Desired == model.DesiredRun && !r.holds(alloc):
			if predecessors[alloc.Index] == nil && r.Job.Owns(alloc) {
				predecessors[alloc.Index] = alloc
			}
		case alloc.Desired != model.DesiredRun:
		case int(alloc.Index) >= spec.Count || holders[alloc.Index] != nil:
			r.stop(alloc)
		default:
			holders[alloc.Index] = alloc
		}
	}
	return holders, predecessors
}

// holds reports whether an allocation that was never told to stop still stands for its
// index. One that has ended does so for its own version only: a new one starts afresh.
func (r *reconciler) holds(alloc *model.Alloc) bool {
	return alloc.Live() || r.current(alloc) && (alloc.Status == model.AllocFailed || r.Job.Type.Finite())
}

func (r *reconciler) current(alloc *model.Alloc) bool {
	return alloc.Job.JobModifyIndex == r.Job.JobModifyIndex
}

func (r *reconciler) stop(alloc *model.Alloc) {
	if alloc.Live() {
		r.Stop = append(r.Stop, Stop{Alloc: alloc, Reason: NotNeeded})
	}
}

func (r *reconciler) stopIfLost(alloc *model.Alloc) bool {
	if alloc.Status.Terminal() {
		return false
	}
	node := r.Node(alloc.NodeID)
	lost := node == nil || node.Status == model.NodeDown
	if lost {
		r.Stop = append(r.Stop, Stop{Alloc: alloc, Reason: NodeDown, Lost: true})
	}
	return lost
}
