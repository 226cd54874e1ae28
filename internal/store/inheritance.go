package store

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// PredecessorOf finds whose data an allocation is to take over, passing by those that ended before they ran.
func PredecessorOf(r table.Reader, heir *model.Alloc) model.Predecessor {
	for id := heir.Previous; !id.IsZero(); {
		alloc := Allocs.Get(r, id)
		if alloc == nil {
			return model.Predecessor{ID: id, Lost: "it has been garbage collected"}
		}
		node := Nodes.Get(r, alloc.NodeID)
		reachable := node != nil && node.Status == model.NodeReady
		if !alloc.Started() && (alloc.Status.Terminal() || !reachable) {
			id = alloc.Previous
			continue
		}
		found := model.Predecessor{ID: id, NodeID: alloc.NodeID, Stopped: alloc.Status.Terminal()}
		switch {
		case !reachable:
			found.Lost = "its node is down"
		case alloc.Live():
			found.Lost = "it is to go on running"
		default:
			found.NodeName = node.Name
		}
		return found
	}
	return model.Predecessor{}
}

// hasHeir reports whether an allocation that is to take over this one's data has yet to start.
func hasHeir(r table.Reader, alloc *model.Alloc) bool {
	for !alloc.Next.IsZero() {
		if alloc = Allocs.Get(r, alloc.Next); alloc == nil || !alloc.TaskGroup().EphemeralDisk.Migrate || alloc.Started() {
			return false
		}
		if alloc.Live() {
			return true
		}
	}
	return false
}

// Bequeathed reports whether an allocation's data has an heir, or may get one.
func Bequeathed(r table.Reader, alloc *model.Alloc) bool {
	last := alloc
	for next := Allocs.Get(r, last.Next); next != nil && !next.Started(); next = Allocs.Get(r, last.Next) {
		last = next
	}
	job := Jobs.Get(r, alloc.Job.Key())
	return hasHeir(r, alloc) || last.Next.IsZero() && !last.Dismissed() && job != nil && mayRun(job) && (!job.Type.Finite() || !last.Final())
}
