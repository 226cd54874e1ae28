package node

import (
	"cmp"

	"github.com/muster/muster/internal/model"
)

// Gauges describes what the node has been given to run, and the room that is left.
func (n *Node) Gauges(report func(name string, value float64, labels ...string)) {
	var used model.Capacity
	counts := map[string]int64{
		"allocations.pending": 0, "allocations.running": 0, "allocations.terminal": 0,
		"tasks.pending": 0, "tasks.running": 0, "tasks.dead": 0,
	}
	n.mu.Lock()
	for _, a := range n.allocs {
		alloc, standing := a.Standing()
		if standing.Status.Terminal() {
			counts["allocations.terminal"]++
		} else {
			counts["allocations."+standing.Status.String()]++
			used = used.Plus(alloc.TaskGroup().Demand())
		}
		for _, task := range standing.Tasks {
			counts["tasks."+task.State]++
		}
	}
	n.mu.Unlock()

	self := n.Fingerprint()
	gauge := func(name string, value int64) {
		report("client."+name, float64(value),
			"node_id", self.ID.String(), "datacenter", self.Datacenter, "node_class", cmp.Or(self.NodeClass, "none"), "node_pool", self.NodePool)
	}
	for name, count := range counts {
		gauge(name, count)
	}
	for name, amount := range map[string]model.Capacity{"allocated": used, "unallocated": self.Capacity().Minus(used)} {
		gauge(name+".cpu", amount.CPU)
		gauge(name+".memory", amount.MemoryMB)
		gauge(name+".disk", amount.DiskMB)
	}
}
