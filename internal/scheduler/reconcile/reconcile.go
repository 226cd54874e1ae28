// Package reconcile decides what should run: it compares a job with its allocations.
//
// It is a pure function of its input, and knows nothing of capacity. Each group is a row
// of seats, one for each index or, in a system job, each node. seat.go finds who sits in
// each, handover.go who has yet to take over, group.go what to do about it, and rollout.go
// how fast a deployment allows that.
package reconcile

import "github.com/muster/muster/internal/model"

// Why an allocation is stopped, in Nomad's words, which scripts match on.
const (
	NotNeeded   = "alloc not needed due to job update"
	Updating    = "alloc is being updated due to job update"
	NodeDown    = "alloc is lost since its node is down"
	Rescheduled = "alloc was rescheduled because it failed"
	Migrating   = "alloc is being migrated"
	Reconnected = "alloc not needed due to disconnected client reconnect"
	CalledOff   = "alloc not needed since its move was called off"
)

// Input is all that a decision depends on.
type Input struct {
	Job        *model.Job // nil once it is purged
	Allocs     []*model.Alloc
	Deployment *model.Deployment // that of the job's current version, or nil
	Fleet      Fleet
	// Pending holds the evaluations that are still to come, for allocations that wait.
	Pending map[model.ID]bool
	Now     model.Instant
	// Gated says that the current version may not begin, as if its deployment were paused.
	Gated bool
}

// A Fleet answers for the nodes.
type Fleet interface {
	// Node returns nil for one that is gone.
	Node(model.ID) *model.Node
	// Keeps reports whether a live allocation's node suits the current version of its group.
	Keeps(*model.TaskGroup, *model.Alloc) bool
	// Targets lists the nodes that suit a group and take new allocations.
	Targets(*model.TaskGroup) []model.ID
	// Destination returns the node that a rebalance has chosen for an allocation that is leaving, if any.
	Destination(*model.Alloc) model.ID
}

// Result is the difference between what runs and what should.
type Result struct {
	Stop       []Stop
	Disconnect []*model.Alloc // out of reach, and not yet given up
	Reconnect  []*model.Alloc // back or no longer replaced, and kept
	Groups     []Group        // those with something to do
	Followups  []model.Followup
	// Rollout holds the groups of the version's deployment, which is to be made if there is none.
	Rollout map[string]model.DeploymentGroup
}

// A Stop ends an allocation, whether or not anything can be placed.
type Stop struct {
	Alloc  *model.Alloc
	Reason string
	Lost   bool
}

// Group is the work for one version of one task group.
type Group struct {
	Spec *model.TaskGroup
	// Like is set when a deployment holds the current version back: the placements take this one's.
	Like   *model.Alloc
	Update []*model.Alloc // in place
	Place  []Place
}

// Place asks for a new allocation.
type Place struct {
	Index    uint32
	Node     model.ID // the only one that will do, if set
	Canary   bool
	Previous *model.Alloc
	// Reason, if set, stops Previous once the new one has a place. A live one runs on until then.
	Reason string
	// Reschedules is set when Previous failed: its history, and this attempt.
	Reschedules []model.Reschedule
	// Optional says that Previous stays unless there is room as things are.
	Optional bool
}

// Job returns what it takes to bring a job's allocations in line with it.
func Job(in Input) Result {
	r := reconciler{Input: in}
	byGroup := map[string][]*model.Alloc{}
	for _, alloc := range in.Allocs {
		byGroup[alloc.Group] = append(byGroup[alloc.Group], alloc)
	}
	if in.Job != nil && !in.Job.Stop && !in.Job.IsParent() {
		for _, spec := range in.Job.TaskGroups {
			(&group{reconciler: &r, spec: spec}).reconcile(byGroup[spec.Name])
			delete(byGroup, spec.Name)
		}
	}
	for _, alloc := range in.Allocs {
		switch {
		case byGroup[alloc.Group] == nil:
		case r.unreachable(alloc):
			r.lose(alloc)
		default:
			r.stop(alloc, NotNeeded)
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

func (r *reconciler) current(alloc *model.Alloc) bool {
	return alloc.Job.JobModifyIndex == r.Job.JobModifyIndex
}

func (r *reconciler) stop(alloc *model.Alloc, reason string) {
	if alloc.Live() {
		r.Stop = append(r.Stop, Stop{Alloc: alloc, Reason: reason})
	}
}

func (r *reconciler) lose(alloc *model.Alloc) {
	r.Stop = append(r.Stop, Stop{Alloc: alloc, Reason: NodeDown, Lost: true})
}

// unreachable reports whether an allocation has not ended and its node cannot say more of it.
func (r *reconciler) unreachable(alloc *model.Alloc) bool {
	if alloc.Status.Terminal() {
		return false
	}
	node := r.Fleet.Node(alloc.NodeID)
	return node == nil || node.Status != model.NodeReady
}
