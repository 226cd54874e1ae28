package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/node/fingerprint"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

// A hostMeter remembers the last measurement of the machine, as a task's meter does.
type hostMeter struct {
	mu    sync.Mutex
	at    time.Time
	cores []fingerprint.CoreTime
	stats *api.HostStats
}

// Stats measures what is in use of the whole machine. Callers share the result, and must not change it.
func (n *Node) Stats(ctx context.Context) (*api.HostStats, error) {
	m := &n.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.cores
	switch age := time.Since(m.at); {
	case age > runner.LongestInterval:
		if before = fingerprint.CoreTimes(); !retry.Sleep(ctx, runner.ShortestInterval) {
			return nil, ctx.Err()
		}
	case age < runner.ShortestInterval:
		return m.stats, nil
	}
	after := fingerprint.CoreTimes()
	stats, err := n.measure(before, after)
	if err == nil {
		m.at, m.cores, m.stats = time.Now(), after, stats
	}
	return stats, err
}

func (n *Node) measure(before, after []fingerprint.CoreTime) (*api.HostStats, error) {
	memory, errMemory := mem.VirtualMemory()
	partitions, errPartitions := disk.Partitions(false)
	allocDir, errAllocDir := diskStats("", n.host.AllocDir)
	var uptime unix.Timespec
	if err := errors.Join(errMemory, errPartitions, errAllocDir, unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime)); err != nil {
		return nil, err
	}
	stats := &api.HostStats{
		Memory:        &api.HostMemoryStats{Total: memory.Total, Available: memory.Available, Used: memory.Used, Free: memory.Free},
		AllocDirStats: allocDir, Uptime: uint64(uptime.Sec),
	}
	mhz := float64(n.Fingerprint().NodeResources.CPU.SharesOf(1))
	for i := range min(len(before), len(after)) {
		core := coreStats(before[i], after[i])
		stats.CPU = append(stats.CPU, core)
		stats.CPUTicksConsumed += mhz * (core.User + core.System) / 100
	}
	for _, partition := range partitions {
		if use, err := diskStats(partition.Device, partition.Mountpoint); err == nil { // some are closed to the agent's user
			stats.DiskStats = append(stats.DiskStats, use)
		}
	}
	return stats, nil
}

func coreStats(from, to fingerprint.CoreTime) *api.HostCPUStats {
	user, system := to.User-from.User, to.System-from.System
	total := user + system + max(0, to.Idle-from.Idle) // the time spent waiting for disks can fall
	if total <= 0 {
		return &api.HostCPUStats{CPU: to.Name, Idle: 100}
	}
	return &api.HostCPUStats{CPU: to.Name, User: 100 * user / total, System: 100 * system / total, Idle: 100 * (total - user - system) / total}
}

func diskStats(device, path string) (*api.HostDiskStats, error) {
	use, err := disk.Usage(path)
	if err != nil {
		return nil, err
	}
	return &api.HostDiskStats{
		Device: device, Mountpoint: path, Size: use.Total, Used: use.Used, Available: use.Free,
		UsedPercent: use.UsedPercent, InodesUsedPercent: use.InodesUsedPercent,
	}, nil
}
