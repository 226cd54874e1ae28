package node

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/node/fingerprint"
)

// cpuSample is how long the processors are watched. Nothing is measured until someone asks.
const cpuSample = 200 * time.Millisecond

// Stats measures what is in use of the whole machine.
func (n *Node) Stats(ctx context.Context) (*api.HostStats, error) {
	before := fingerprint.CoreTimes()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(cpuSample):
	}
	after := fingerprint.CoreTimes()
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
