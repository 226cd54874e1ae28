package node

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
)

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

// taskCounters are what has become of a task so far. Like counters that were never raised, zeros are left out.
// They follow from its state, so they last as long as the node keeps the allocation, across restarts of the agent.
func taskCounters(task model.TaskState, report func(name string, value float64)) {
	counts := map[string]uint64{"restart": task.Restarts, "running": task.Restarts}
	if task.StartedAt != 0 {
		counts["running"]++
	}
	if task.Failed {
		counts["failed"]++
	} else if task.State == model.TaskDead {
		counts["complete"]++
	}
	for _, event := range task.Events {
		if event.Details.Get("oom_killed") == "true" {
			counts["oom_killed"]++
		}
	}
	for name, count := range counts {
		if count > 0 {
			report("client.allocs."+name, float64(count))
		}
	}
}
