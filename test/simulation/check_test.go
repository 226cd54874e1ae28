package simulation

import (
	"errors"
	"slices"
	"sync"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A guarantee is named by its breach.
type guarantee string

const (
	writeLost       guarantee = "write lost"
	overcommitted   guarantee = "node overcommitted"
	workRepeated    guarantee = "work repeated"
	lockShared      guarantee = "lock shared"
	serviceOrphaned guarantee = "service orphaned"
	replicasDiffer  guarantee = "replicas differ"
	nodeMisled      guarantee = "node misled"
	holdIgnored     guarantee = "hold ignored"
	serverFailed    guarantee = "server failed"
	noConvergence   guarantee = "no convergence"
)

// A checker holds what the region has told its users and nodes, and tests each state against that.
type checker struct {
	w *world

	mu       sync.Mutex
	newest   *store.Snapshot // of any server
	checked  uint64          // the highest index of any commit so far
	latest   uint64          // the highest index that was acknowledged
	promises []promise
	finished map[seat]uint64 // the index at which each was stored as complete

	// The test's own goroutine alone uses these.
	digests  map[uint64]digest
	compared map[string]*store.Snapshot // the last of each server
}

// A promise is an acknowledged write, which every state from its index on must show.
type promise struct {
	index uint64
	what  string
	kept  func(*store.Snapshot) bool
}

// A seat is one piece of a batch job's work.
type seat struct {
	job   string
	index uint32
}

func newChecker(w *world) *checker {
	return &checker{w: w, newest: store.New().Snapshot(), finished: map[seat]uint64{}, digests: map[uint64]digest{}, compared: map[string]*store.Snapshot{}}
}

func (c *checker) answered(index uint64, err error) {
	if errors.Is(err, store.ErrFault) {
		c.w.violated(serverFailed, "%v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = max(c.latest, index)
}

func (c *checker) acknowledged() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// promise takes an index of 0 for a write that was not acknowledged.
func (c *checker) promise(index uint64, what string, kept func(*store.Snapshot) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if index != 0 {
		c.promises = append(c.promises, promise{index, what, kept})
	}
}

// wanted reports whether an allocation should run, as far as any server knows.
func (c *checker) wanted(id model.ID) bool {
	newest := c.newestState()
	alloc := store.Allocs.Get(newest, id)
	return alloc != nil && alloc.Live()
}

func (c *checker) newestState() *store.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.w.servers {
		if s := m.running.Load(); s != nil && s.Store.Snapshot().Index > c.newest.Index {
			c.newest = s.Store.Snapshot()
		}
	}
	return c.newest
}

// step checks every running server's state as a whole.
func (c *checker) step() {
	for _, m := range c.w.servers {
		if s := m.running.Load(); s != nil {
			state := s.Store.Snapshot()
			c.checkPromises(m.name, state)
			c.checkReplica(m.name, state)
		}
	}
}

func (c *checker) checkPromises(where string, state *store.Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.promises {
		if p.index <= state.Index && !p.kept(state) {
			c.w.violated(writeLost, "%s lacks %s at index %d, though it was acknowledged at %d", where, p.what, state.Index, p.index)
		}
	}
}

// follow checks each commit of a server until it stops. One that another has already passed is left to checkReplica.
func (c *checker) follow(name string, s *server.Server) {
	for feed := s.Store.Follow(); ; {
		select {
		case <-feed.Ready():
			for commit := range feed.Commits() {
				c.checkCommit(commit)
			}
		case <-s.Stopped():
			if fault := s.Fault(); fault != nil {
				c.w.violated(serverFailed, "%s: %v", name, fault)
			}
			return
		}
	}
}

func (c *checker) checkCommit(commit *table.Commit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if commit.Index > c.newest.Index {
		c.newest = commit.Snapshot
	}
	if commit.Index <= c.checked {
		return
	}
	c.checked = commit.Index
	c.checkServices(commit)
	for _, change := range store.Allocs.Changes(commit) {
		if *logs {
			c.tellChange(change)
		}
		if alloc := change.New; alloc != nil {
			c.checkRoom(commit, alloc.NodeID)
			c.checkWork(alloc)
			if change.Old == nil {
				c.checkHolds(commit, alloc)
			}
		}
	}
	for _, change := range store.Evals.Changes(commit) {
		if eval := change.New; eval != nil && eval.Status == model.EvalFailed {
			c.w.violated(serverFailed, "an evaluation of %s failed: %s", eval.JobID, eval.StatusDescription)
		}
	}
}

func (c *checker) tellChange(change table.Change[*model.Alloc]) {
	a := change.Row()
	c.w.tell("    @%d %s v%d %s on n%d: %s %s %q transition=%d health=%d canary=%t deleted=%t",
		a.ModifyIndex, a.Name(), a.Job.Version, a.ID.Short(), a.NodeID[0], a.Desired, a.Status, a.DesiredDescription, a.Transition, a.Health, a.Canary, change.New == nil)
}

func (c *checker) checkRoom(commit *table.Commit, id model.ID) {
	node := store.Nodes.Get(commit, id)
	if node == nil {
		return
	}
	free := node.Capacity()
	var ports []model.Address
	for alloc := range store.AllocsByNode.Of(commit, id) {
		if !alloc.Live() {
			continue
		}
		free = free.Minus(alloc.Demand())
		for _, port := range alloc.Ports {
			if slices.Contains(ports, port) {
				c.w.violated(overcommitted, "port %d of %s is given out twice at index %d", port.Port, node.Name, commit.Index)
			}
			ports = append(ports, port)
		}
	}
	if !free.Holds(model.Capacity{}) {
		c.w.violated(overcommitted, "%s has %+v free at index %d", node.Name, free, commit.Index)
	}
}

// checkWork remembers what is finished for longer than the servers, which collect their garbage.
func (c *checker) checkWork(alloc *model.Alloc) {
	if !alloc.Job.Type.Finite() {
		return
	}
	s := seat{alloc.Job.ID, alloc.Index}
	switch done := c.finished[s]; {
	case done != 0 && alloc.CreateIndex > done:
		c.w.violated(workRepeated, "%s was complete at index %d, and is placed again at %d", alloc.Name(), done, alloc.CreateIndex)
	case done == 0 && alloc.Desired == model.DesiredRun && alloc.Status == model.AllocComplete:
		c.finished[s] = alloc.ModifyIndex
	}
}

func (c *checker) checkServices(commit *table.Commit) {
	for service := range store.CatalogServices.All(commit) {
		if service.Job == nil {
			continue
		}
		if alloc := store.Allocs.Get(commit, service.Job.AllocID); alloc == nil || !alloc.Live() {
			c.w.violated(serviceOrphaned, "%s is listed at index %d, and its allocation should not run", service.ID, commit.Index)
		} else if node := store.Nodes.Get(commit, alloc.NodeID); node == nil || node.Status != model.NodeReady {
			c.w.violated(serviceOrphaned, "%s is listed at index %d, and its node is not ready", service.ID, commit.Index)
		}
	}
}

// checkHolds checks a new allocation against its job's dependency and its queue.
func (c *checker) checkHolds(commit *table.Commit, alloc *model.Alloc) {
	for _, dependency := range alloc.Job.DependsOn {
		for other := range store.AllocsByJob.Of(commit, keyOf(dependency.Job)) {
			if other.Live() && other.Status != model.AllocUnknown {
				c.w.violated(holdIgnored, "%s is placed at index %d, and %s still runs", alloc.Name(), commit.Index, other.Name())
			}
		}
	}
	if parent, ok := alloc.Job.Parent(); ok {
		idle := func(child *model.Job) bool {
			return !slices.ContainsFunc(store.AllocsByJob.List(commit, child.Key()), (*model.Alloc).Live)
		}
		if running := len(slices.DeleteFunc(store.Children(commit, parent), idle)); running > maxRunning {
			c.w.violated(holdIgnored, "%d of the queue run at index %d, and max_running is %d", running, commit.Index, maxRunning)
		}
	}
}
