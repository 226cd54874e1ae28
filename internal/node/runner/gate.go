package runner

import (
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/internal/model"
)

// A Gate holds back new allocations until those whose place they take have
// stopped. The scheduler gives that place away as soon as it asks for the stop.
type Gate struct {
	mu      sync.Mutex
	free    model.Capacity
	inside  map[model.ID]*model.Alloc
	ports   map[model.Address]int
	cores   map[uint16]int
	waiting []waiter
}

type waiter struct {
	alloc *model.Alloc
	after []model.ID
	admit func()
}

// NewGate guards a node's capacity.
func NewGate(capacity model.Capacity) *Gate {
	return &Gate{free: capacity, inside: map[model.ID]*model.Alloc{}, ports: map[model.Address]int{}, cores: map[uint16]int{}}
}

// Hold counts an allocation that is here already.
func (g *Gate) Hold(alloc *model.Alloc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.enter(alloc)
}

// Ask calls admit once the allocation fits, and those that it comes after have left.
// If that is not at once, it returns what is in the way.
func (g *Gate) Ask(alloc *model.Alloc, after []model.ID, admit func()) (obstacle string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if obstacle = g.obstacle(alloc, after); obstacle != "" {
		g.waiting = append(g.waiting, waiter{alloc, after, admit})
		return obstacle
	}
	g.enter(alloc)
	admit()
	return ""
}

// Waiting is how many allocations have yet to be admitted.
func (g *Gate) Waiting() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.waiting)
}

// Leave frees an allocation's place, or ends its wait.
func (g *Gate) Leave(id model.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if alloc, ok := g.inside[id]; ok {
		delete(g.inside, id)
		g.free = g.free.Plus(alloc.TaskGroup().Demand())
		g.count(alloc, -1)
	}
	g.waiting = slices.DeleteFunc(g.waiting, func(w waiter) bool { return w.alloc.ID == id })
	g.admitWaiting()
}

// Grow changes the capacity by an amount, which may be negative.
func (g *Gate) Grow(by model.Capacity) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free = g.free.Plus(by)
	g.admitWaiting()
}

func (g *Gate) admitWaiting() {
	g.waiting = slices.DeleteFunc(g.waiting, func(w waiter) bool {
		if g.obstacle(w.alloc, w.after) != "" {
			return false
		}
		g.enter(w.alloc)
		w.admit()
		return true
	})
}

func (g *Gate) enter(alloc *model.Alloc) {
	g.inside[alloc.ID] = alloc
	g.free = g.free.Minus(alloc.TaskGroup().Demand())
	g.count(alloc, 1)
}

func (g *Gate) count(alloc *model.Alloc, change int) {
	for _, core := range alloc.Cores {
		g.cores[core] += change
	}
	for _, address := range alloc.Ports {
		if g.ports[address] += change; g.ports[address] == 0 {
			delete(g.ports, address)
		}
	}
}

func (g *Gate) obstacle(alloc *model.Alloc, after []model.ID) string {
	for _, previous := range after {
		if g.inside[previous] != nil {
			return fmt.Sprintf("Waiting for the previous allocation, %s, to stop", previous.Short())
		}
	}
	for _, core := range alloc.Cores {
		if g.cores[core] > 0 {
			return fmt.Sprintf("Waiting for the allocation that has core %d to stop", core)
		}
	}
	for port := range alloc.BoundPorts() {
		if g.ports[port.Address] > 0 && !port.Request.IgnoreCollision {
			return fmt.Sprintf("Waiting for the allocation that has port %d to stop", port.Port)
		}
	}
	for _, use := range alloc.Volumes {
		for _, other := range g.inside {
			if slices.ContainsFunc(other.Volumes, use.Excludes) {
				return fmt.Sprintf("Waiting for the allocation that writes to the volume %q to stop", use.Name)
			}
		}
	}
	// Disk does not count: a stop frees none.
	if demand := alloc.TaskGroup().Demand(); len(g.inside) > 0 && (demand.CPU > g.free.CPU || demand.MemoryMB > g.free.MemoryMB) {
		return "Waiting for other allocations to stop and free their CPU and memory"
	}
	return ""
}
