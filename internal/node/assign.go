package node

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/nodelink"
)

// An allocation is a runner and its standing with the node.
type allocation struct {
	*runner.Runner
	stopped chan struct{} // Run has returned
	// Under the node's lock.
	endedAt model.Instant // set once its last report is queued
	removed bool
	again   *model.Alloc // assigned anew while it was being removed
}

func (n *Node) restore(records []*state.Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, record := range records {
		n.allocs[record.Alloc.ID] = &allocation{Runner: runner.Restore(&n.host, record)}
	}
	for _, d := range n.host.Drivers {
		d.Prune(func(text string) bool {
			id, err := runner.ParseRunID(text)
			return err == nil && n.allocs[id.Alloc] != nil && n.allocs[id.Alloc].Needs(id)
		})
	}
	n.tell(records) // the last agent may not have got to it
	for _, a := range n.allocs {
		n.run(a)
	}
}

func (n *Node) run(a *allocation) {
	a.stopped = make(chan struct{})
	n.wg.Go(func() {
		a.Run(n.ctx)
		if a.EndedAt() != 0 { // if it ended while no agent ran, no hook has done so
			n.networks.Release(a.ID)
		}
		close(a.stopped)
		if n.vault != nil && a.EndedAt() != 0 {
			n.vault.Release(a.ID)
		}
		_ = a.Stored() // if the disk fails, the servers are told all the same
		n.mu.Lock()
		a.endedAt = a.EndedAt()
		n.mu.Unlock()
		select {
		case n.ended <- struct{}{}:
		default:
		}
	})
}

// Assign takes new and changed allocations, and those that the servers have forgotten.
func (n *Node) Assign(allocs []*model.Alloc, removed []model.ID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return
	}
	for _, alloc := range allocs {
		switch a := n.allocs[alloc.ID]; {
		case a == nil:
			n.add(alloc)
		case a.removed:
			a.again = alloc
		default:
			a.Update(alloc)
		}
	}
	for _, id := range removed {
		if a := n.allocs[id]; a != nil {
			if a.again = nil; !a.removed {
				a.removed = true
				a.Discard()
				n.wg.Go(func() { n.remove(a) })
			}
		}
	}
}

func (n *Node) add(alloc *model.Alloc) {
	if alloc.Status.Terminal() { // it was collected, or lost before it got here
		return
	}
	if group := alloc.TaskGroup(); group == nil || len(group.Tasks) == 0 {
		n.logger.Error("an allocation has no tasks", "alloc", alloc.ID, "group", alloc.Group)
		n.link.Report(model.AllocReport{ID: alloc.ID, Status: model.AllocFailed})
		return
	}
	var previous *runner.Runner
	if a := n.allocs[alloc.Previous]; a != nil {
		previous = a.Runner
	}
	a := &allocation{Runner: runner.New(&n.host, alloc, previous)}
	n.allocs[alloc.ID] = a
	n.run(a)
}

// remove deletes an allocation once its tasks are dead. If the agent ends first, a server will tell the next.
func (n *Node) remove(a *allocation) {
	if <-a.stopped; n.ctx.Err() != nil {
		return
	}
	a.Remove()
	n.mu.Lock()
	defer n.mu.Unlock()
	if delete(n.allocs, a.ID); a.again != nil && n.ctx.Err() == nil {
		n.add(a.again)
	}
}

// Held lists the allocations that the node has not been told to remove.
func (n *Node) Held() []nodelink.Held {
	n.mu.Lock()
	defer n.mu.Unlock()
	held := make([]nodelink.Held, 0, len(n.allocs))
	for id, a := range n.allocs {
		if !a.removed {
			held = append(held, nodelink.Held{ID: id, Index: a.Index()})
		}
	}
	return held
}

// NumAllocs counts the allocations that have a record here, ended ones included.
func (n *Node) NumAllocs() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.allocs)
}

// Holds reports whether the node has the allocation.
func (n *Node) Holds(id model.ID) bool {
	_, err := n.find(id)
	return err == nil
}

// Alloc returns one of the node's allocations, or nil.
func (n *Node) Alloc(id model.ID) *model.Alloc {
	if a, err := n.find(id); err == nil {
		return a.Alloc()
	}
	return nil
}

func (n *Node) find(id model.ID) (*allocation, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if a := n.allocs[id]; a != nil {
		return a, nil
	}
	return nil, model.NotFoundf("Unknown allocation %q", id)
}
