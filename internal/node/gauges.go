package node

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/fingerprint"
)

// Gauges describes what the node has been given to run, and the room that is left.
func (n *Node) Gauges(report func(name string, value float64, labels ...string)) {
	var used model.Capacity
	counts := map[string]int64{
		"allocations.pending": 0, "allocations.running": 0, "allocations.terminal": 0,
		"allocations.blocked": int64(n.host.Gate.Waiting()), "allocated.max_memory": 0,
		"tasks.pending": 0, "tasks.running": 0, "tasks.dead": 0,
	}
	n.mu.Lock()
	for _, a := range n.allocs {
		alloc, standing := a.Standing()
		if standing.Status.Terminal() {
			counts["allocations.terminal"]++
		} else {
			counts["allocations."+standing.Status.String()]++
			used = used.Plus(alloc.Demand())
			for _, task := range alloc.TaskGroup().Tasks {
				counts["allocated.max_memory"] += int64(max(task.Resources.MemoryMB, task.Resources.MemoryMaxMB))
			}
		}
		for _, task := range standing.Tasks {
			counts["tasks."+task.State]++
			taskCounters(task, func(name string, value float64) { report(name, value, taskLabels(alloc, task.Name)...) })
		}
	}
	n.mu.Unlock()

	self := n.Fingerprint()
	gauge := func(name string, value int64) { report("client."+name, float64(value), n.labels()...) }
	for name, count := range counts {
		gauge(name, count)
	}
	for name, amount := range map[string]model.Capacity{"allocated": used, "unallocated": self.Capacity().Minus(used)} {
		gauge(name+".cpu", amount.CPU)
		gauge(name+".memory", amount.MemoryMB)
		gauge(name+".disk", amount.DiskMB)
	}
}

// HostGauges describes what the machine uses.
func (n *Node) HostGauges(report func(name string, value float64, labels ...string)) {
	stats, err := n.Stats(n.ctx)
	if err != nil {
		n.logger.Warn("cannot measure the machine", "error", err)
		return
	}
	gauges := func(prefix string, values map[string]float64, labels ...string) {
		for name, value := range values {
			report(prefix+name, value, append(n.labels(), labels...)...)
		}
	}
	report("client.uptime", float64(stats.Uptime), n.labels()...)
	memory := stats.Memory
	gauges("client.host.memory.", map[string]float64{
		"total": float64(memory.Total), "available": float64(memory.Available), "used": float64(memory.Used), "free": float64(memory.Free),
	})
	coreMHz := float64(n.Fingerprint().NodeResources.CPU.SharesOf(1))
	for _, core := range fingerprint.CoreTimes() {
		gauges("client.host.cpu.", map[string]float64{"total_ticks_count": (core.User + core.System) / 100 * coreMHz}, "cpu", core.Name)
	}
	for _, core := range stats.CPU {
		gauges("client.host.cpu.", map[string]float64{
			"user": core.User, "system": core.System, "idle": core.Idle,
			"total": 100 - core.Idle, "total_percent": 100 - core.Idle, "total_ticks": (100 - core.Idle) / 100 * coreMHz,
		}, "cpu", core.CPU)
	}
	for _, disk := range stats.DiskStats {
		gauges("client.host.disk.", map[string]float64{
			"size": float64(disk.Size), "used": float64(disk.Used), "available": float64(disk.Available),
			"used_percent": disk.UsedPercent, "inodes_percent": disk.InodesUsedPercent,
		}, "disk", disk.Device)
	}
}

func (n *Node) labels() []string {
	self := n.Fingerprint()
	status, eligibility := "ready", "eligible"
	if n.Link().LastHeard().IsZero() {
		status = "initializing"
	}
	if n.Link().Ineligible() {
		eligibility = "ineligible"
	}
	return []string{
		"node_id", self.ID.String(), "datacenter", self.Datacenter, "node_class", cmp.Or(self.NodeClass, "none"), "node_pool", self.NodePool,
		"node_status", status, "node_scheduling_eligibility", eligibility,
	}
}
