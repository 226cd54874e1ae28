package node

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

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

const (
	// measuringLimit keeps a driver that does not answer from holding up all metrics.
	measuringLimit = 5 * time.Second
	measuredAtOnce = 256
)

// AllocGauges describes what each running task has been given, and what it uses.
func (n *Node) AllocGauges(report func(name string, value float64, labels ...string)) {
	ctx, cancel := context.WithTimeout(n.ctx, measuringLimit)
	defer cancel()
	var runners []*runner.Runner
	n.mu.Lock()
	for _, a := range n.allocs {
		runners = append(runners, a.Runner)
	}
	n.mu.Unlock()
	measured := make([]map[string]runner.Measurement, len(runners))
	var group errgroup.Group
	group.SetLimit(measuredAtOnce)
	for i, r := range runners {
		group.Go(func() error { measured[i] = r.Measure(ctx); return nil })
	}
	_ = group.Wait()

	for i, r := range runners {
		for name, m := range measured[i] {
			spec, _, _ := r.Task(name)
			labels := taskLabels(r.Alloc(), name)
			for gauge, value := range n.taskGauges(spec.Resources, m) {
				report("client.allocs."+gauge, value, slices.Clone(labels)...)
			}
		}
	}
}

func (n *Node) taskGauges(given model.Resources, m runner.Measurement) map[string]float64 {
	used, coreMHz := n.sum(m), n.Fingerprint().NodeResources.CPU.SharesOf(1)
	cpu, memory := used.CpuStats, used.MemoryStats
	gauges := map[string]float64{
		"cpu.allocated": float64(int64(given.CPU) + n.Fingerprint().NodeResources.CPU.SharesOf(given.Cores)),
		"cpu.user":      cpu.UserMode, "cpu.system": cpu.SystemMode, "cpu.total_percent": cpu.Percent, "cpu.total_ticks": cpu.TotalTicks,
		"cpu.throttled_periods": float64(cpu.ThrottledPeriods), "cpu.throttled_time": float64(cpu.ThrottledTime),
		"memory.allocated": float64(given.MemoryMB << 20), "memory.rss": float64(memory.RSS), "memory.swap": float64(memory.Swap),
		"cpu.total_ticks_count": (m.User + m.System).Seconds() * float64(coreMHz),
	}
	if memory.Usage > 0 {
		gauges["memory.usage"], gauges["memory.cache"] = float64(memory.Usage), float64(memory.Cache)
	}
	if memory.MaxUsage > 0 {
		gauges["memory.max_usage"] = float64(memory.MaxUsage)
	}
	if given.MemoryMaxMB > 0 {
		gauges["memory.max_allocated"] = float64(given.MemoryMaxMB << 20)
	}
	return gauges
}

func taskLabels(alloc *model.Alloc, task string) []string {
	job := alloc.Job
	return append(job.ParentLabels(), "namespace", job.Namespace, "job", job.Name, "task_group", alloc.TaskGroup().Name, "alloc_id", alloc.ID.String(), "task", task)
}
