package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs"
	"github.com/opencontainers/cgroups/fs2"
	"golang.org/x/sys/unix"
)

// Unified reports whether the machine has version 2 alone.
func Unified() bool { return cgroups.IsCgroup2UnifiedMode() }

// hierarchies gives the top folder of each controller in use. Version 2 has one for all, under "".
var hierarchies = sync.OnceValues(func() (map[string]string, error) {
	var system unix.Statfs_t
	if err := unix.Statfs(fs2.UnifiedMountpoint, &system); err != nil { // on which the library would panic
		return nil, fmt.Errorf("%s: %w", fs2.UnifiedMountpoint, err)
	}
	needed := []string{"cpu", "cpuset", "memory", "pids"}
	if Unified() {
		list, err := cgroups.ReadFile(fs2.UnifiedMountpoint, "cgroup.controllers")
		for _, name := range needed {
			if err == nil && !slices.Contains(strings.Fields(list), name) {
				err = fmt.Errorf("the %s controller is missing", name)
			}
		}
		return map[string]string{"": fs2.UnifiedMountpoint}, err
	}
	top, err := fs.NewManager(&cgroups.Cgroup{Path: "/", Resources: &cgroups.Resources{SkipDevices: true}}, nil)
	if err != nil {
		return nil, err
	}
	tops := map[string]string{}
	for _, name := range append(needed, "cpuacct") {
		if tops[name] = top.Path(name); !cgroups.PathExists(tops[name]) {
			return nil, fmt.Errorf("the %s controller is missing", name)
		}
	}
	return tops, nil
})

// Check says why groups cannot be made here, if they cannot.
func Check() error {
	tops, err := hierarchies()
	for _, top := range tops {
		if denied := unix.Access(top, unix.W_OK); denied != nil {
			return fmt.Errorf("%s: %w", top, denied)
		}
	}
	return err
}

// Folders gives the group's folder by controller, or with version 2 its only one under "".
func (g Group) Folders() map[string]string {
	tops, _ := hierarchies()
	folders := map[string]string{}
	for name, top := range tops {
		folders[name] = filepath.Join(top, string(g))
	}
	return folders
}

func (g Group) manager(resources *cgroups.Resources) (cgroups.Manager, error) {
	if _, err := hierarchies(); err != nil {
		return nil, err
	}
	resources.SkipDevices = true
	config := &cgroups.Cgroup{Path: string(g), Resources: resources}
	if Unified() {
		return fs2.NewManager(config, g.Folders()[""])
	}
	return fs.NewManager(config, g.Folders())
}

// Create makes the group, and those above it.
func (g Group) Create(limits Limits) error {
	resources := &cgroups.Resources{CpusetCpus: limits.Cores, Memory: limits.Memory, MemoryReservation: limits.Reservation}
	if limits.CPUShares > 0 {
		resources.CpuShares = min(max(limits.CPUShares, 2), 1<<18) // the kernel's range
		resources.CpuWeight = cgroups.ConvertCPUSharesToCgroupV2Value(resources.CpuShares)
	}
	if limits.Processes > 0 {
		resources.PidsLimit = &limits.Processes
	}
	// Swap would be a way around the limit.
	if tops, _ := hierarchies(); Unified() || cgroups.PathExists(filepath.Join(tops["memory"], "memory.memsw.limit_in_bytes")) {
		resources.MemorySwap = limits.Memory
	} else {
		resources.MemorySwappiness = new(uint64(0))
	}
	m, err := g.manager(resources)
	if err == nil {
		err = m.Apply(-1) // which adds no process
	}
	if err == nil {
		err = m.Set(resources)
	}
	return err
}

// Members lists the group's processes.
func (g Group) Members() []int {
	folders := g.Folders()
	pids, _ := cgroups.GetAllPids(cmp.Or(folders[""], folders["pids"])) // a group that is gone has none
	return pids
}

// OOMKilled reports whether the kernel has killed a member for want of memory.
func (g Group) OOMKilled() bool {
	m, err := g.manager(new(cgroups.Resources))
	if err != nil {
		return false
	}
	kills, _ := m.OOMKillCount()
	return kills > 0
}

// Usage measures the group.
func (g Group) Usage() (Usage, error) {
	m, err := g.manager(new(cgroups.Resources))
	if err != nil {
		return Usage{}, err
	}
	stats, err := m.Stats(&cgroups.StatsOptions{Controllers: cgroups.CPU | cgroups.Memory})
	if err != nil {
		return Usage{}, err
	}
	cpu, memory := stats.CpuStats, stats.MemoryStats
	return Usage{
		User: time.Duration(cpu.CpuUsage.UsageInUsermode), System: time.Duration(cpu.CpuUsage.UsageInKernelmode),
		Throttled: time.Duration(cpu.ThrottlingData.ThrottledTime), ThrottledPeriods: cpu.ThrottlingData.ThrottledPeriods,
		RSS: cmp.Or(memory.Stats["anon"], memory.Stats["total_rss"]), Cache: memory.Cache, Swap: memory.SwapOnlyUsage.Usage,
		Memory: memory.Usage.Usage, MaxMemory: memory.Usage.MaxUsage,
	}, nil
}

// Remove deletes what there is of a group without members.
func (g Group) Remove() (err error) {
	for folder := range maps.Values(g.Folders()) {
		err = errors.Join(err, cgroups.RemovePath(folder))
	}
	return err
}
