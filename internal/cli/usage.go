package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/cli/output"
)

// measuringLimit keeps a node that does not answer from holding up what the servers know.
const measuringLimit = 3 * time.Second

// usageOf measures an allocation that is running, or else warns why it cannot.
func (c *remoteCall) usageOf(alloc *api.Allocation) api.AllocResourceUsage {
	if alloc.ClientStatus != api.AllocClientStatusRunning {
		return api.AllocResourceUsage{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), measuringLimit)
	defer cancel()
	usage, err := c.api.Allocations().Stats(alloc, inNamespace(alloc.Namespace).WithContext(ctx))
	if err != nil {
		c.Warn(fmt.Sprintf("cannot measure allocation %s: %v", c.id(alloc.ID), err))
	}
	return orZero(usage)
}

func memoryIn(used *api.ResourceUsage) uint64 {
	memory := orZero(orZero(used).MemoryStats)
	return cmp.Or(memory.RSS, memory.Usage)
}

func percent(value float64) string { return fmt.Sprintf("%.2f%%", value) }

// printUsage shows the figures that a task's driver measures.
func printUsage(p *output.Printer, used *api.ResourceUsage) {
	cpu, memory := orZero(used.CpuStats), orZero(used.MemoryStats)
	figures := map[string]string{
		"RSS": humanize.IBytes(memory.RSS), "Cache": humanize.IBytes(memory.Cache), "Swap": humanize.IBytes(memory.Swap),
		"Usage": humanize.IBytes(memory.Usage), "Max Usage": humanize.IBytes(memory.MaxUsage),
		"Percent": percent(cpu.Percent), "System Mode": percent(cpu.SystemMode), "User Mode": percent(cpu.UserMode),
		"Throttled Periods": fmt.Sprint(cpu.ThrottledPeriods), "Throttled Time": time.Duration(cpu.ThrottledTime).String(),
	}
	section := func(title string, measured []string) {
		p.Heading("%s", title)
		output.Row(p, func(r *output.Record) {
			for _, name := range slices.Sorted(slices.Values(measured)) {
				r.Add(name, figures[name])
			}
		})
	}
	section("Memory Stats", memory.Measured)
	section("CPU Stats", cpu.Measured)
}

// utilization measures a node's allocations, and its whole machine.
func (v nodeView) utilization(node *api.Node, allocs []*api.Allocation) {
	usages := make([]api.AllocResourceUsage, len(allocs))
	var measuring errgroup.Group
	measuring.SetLimit(32) // well within an agent's limit on one client's connections
	var host *api.HostStats
	measuring.Go(func() (err error) {
		host, err = v.api.Nodes().Stats(node.ID, nil)
		return err
	})
	for i, alloc := range allocs {
		measuring.Go(func() error { usages[i] = v.usageOf(alloc); return nil })
	}
	if err := measuring.Wait(); err != nil {
		v.Warn(fmt.Sprintf("cannot measure the node: %v", err))
		return
	}

	var ticks float64
	var memory uint64
	for _, usage := range usages {
		ticks += orZero(orZero(usage.ResourceUsage).CpuStats).TotalTicks
		memory += memoryIn(usage.ResourceUsage)
	}
	total, reserved := orZero(node.NodeResources), orZero(node.ReservedResources)
	v.Out.Heading("Allocation Resource Utilization")
	output.Row(v.Out, func(r *output.Record) {
		r.Add("CPU", fmt.Sprintf("%.0f/%d MHz", ticks, total.Cpu.CpuShares-int64(reserved.Cpu.CpuShares)))
		r.Add("Memory", humanize.IBytes(memory)+"/"+output.Megabytes(total.Memory.MemoryMB-int64(reserved.Memory.MemoryMB)))
	})
	printHost(v.Out, host, total.Cpu.CpuShares)
}

func printHost(p *output.Printer, host *api.HostStats, shares int64) {
	memory, disk := orZero(host.Memory), orZero(host.AllocDirStats)
	p.Heading("Host Resource Utilization")
	output.Row(p, func(r *output.Record) {
		r.Add("CPU", fmt.Sprintf("%.0f/%d MHz", host.CPUTicksConsumed, shares))
		r.Add("Memory", humanize.IBytes(memory.Used)+"/"+humanize.IBytes(memory.Total))
		r.Add("Disk", humanize.IBytes(disk.Used)+"/"+humanize.IBytes(disk.Size))
		r.Add("Uptime", time.Duration(host.Uptime)*time.Second)
	})
	printEach(p, "CPU Stats", host.CPU, func(r *output.Record, core *api.HostCPUStats) {
		r.Add("CPU", core.CPU)
		r.Add("User", percent(core.User))
		r.Add("System", percent(core.System))
		r.Add("Idle", percent(core.Idle))
	})
	p.Heading("Memory Stats")
	p.Fields(func(r *output.Record) {
		r.Add("Total", humanize.IBytes(memory.Total))
		r.Add("Available", humanize.IBytes(memory.Available))
		r.Add("Used", humanize.IBytes(memory.Used))
		r.Add("Free", humanize.IBytes(memory.Free))
	})
	printEach(p, "Disk Stats", host.DiskStats, func(r *output.Record, disk *api.HostDiskStats) {
		r.Add("Device", disk.Device)
		r.Add("MountPoint", disk.Mountpoint)
		r.Add("Size", humanize.IBytes(disk.Size))
		r.Add("Used", humanize.IBytes(disk.Used))
		r.Add("Available", humanize.IBytes(disk.Available))
		r.Add("Used Percent", percent(disk.UsedPercent))
		r.Add("Inodes Percent", percent(disk.InodesUsedPercent))
	})
}

// printEach shows each item's fields as a paragraph under one heading.
func printEach[T any](p *output.Printer, title string, items []T, fields func(*output.Record, T)) {
	p.Heading("%s", title)
	for i, item := range items {
		if i > 0 {
			p.Linef("")
		}
		p.Fields(func(r *output.Record) { fields(r, item) })
	}
}
