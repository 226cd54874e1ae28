package node

import (
	"context"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
)

// Usage measures an allocation's running tasks, or only the one that is named.
func (n *Node) Usage(ctx context.Context, alloc model.ID, task string) (*api.AllocResourceUsage, error) {
	a, err := n.find(alloc)
	if err != nil {
		return nil, err
	}
	all := &api.AllocResourceUsage{Tasks: map[string]*api.TaskResourceUsage{}}
	var counted []runner.Measurement
	for name, m := range a.Measure(ctx) {
		if task == "" || task == name {
			all.Tasks[name] = &api.TaskResourceUsage{ResourceUsage: n.sum(m), Timestamp: m.At.UnixNano(), Pids: map[string]*api.ResourceUsage{}}
			for pid, process := range m.ByProcess {
				all.Tasks[name].Pids[strconv.Itoa(pid)] = n.sum(process)
			}
			all.Timestamp, counted = max(all.Timestamp, m.At.UnixNano()), append(counted, m)
		}
	}
	all.ResourceUsage = n.sum(counted...)
	all.ResourceUsage.DeviceStats = []*api.DeviceGroupStats{}
	return all, ctx.Err()
}

// sum adds measurements up in Nomad's terms, in which a busy core is 100 percent.
func (n *Node) sum(measurements ...runner.Measurement) *api.ResourceUsage {
	var cpu api.CpuStats
	var memory api.MemoryStats
	for _, m := range measurements {
		cpu.UserMode += 100 * m.UserCores
		cpu.SystemMode += 100 * m.SystemCores
		cpu.ThrottledPeriods += m.ThrottledPeriods
		cpu.ThrottledTime += uint64(m.Throttled)
		memory.RSS += m.RSS
		memory.Cache += m.Cache
		memory.Swap += m.Swap
		memory.Usage += m.Memory
		memory.MaxUsage += m.MaxMemory
	}
	cpu.Percent = cpu.UserMode + cpu.SystemMode
	cpu.TotalTicks = cpu.Percent / 100 * float64(n.Fingerprint().NodeResources.CPU.SharesOf(1))
	if len(measurements) > 0 {
		cpu.Measured, memory.Measured = []string{"System Mode", "User Mode", "Percent"}, []string{"RSS", "Swap"}
	}
	if memory.Usage > 0 { // only a cgroup knows these
		cpu.Measured, memory.Measured = append(cpu.Measured, "Throttled Periods", "Throttled Time"), append(memory.Measured, "Cache", "Usage")
	}
	if memory.MaxUsage > 0 {
		memory.Measured = append(memory.Measured, "Max Usage")
	}
	return &api.ResourceUsage{CpuStats: &cpu, MemoryStats: &memory}
}
