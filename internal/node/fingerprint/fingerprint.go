// Package fingerprint measures a machine, under Nomad's attribute names. A
// fingerprint holds only what does not change while the machine is up, and asks no other host.
package fingerprint

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/version"
)

// Options override what is measured, where they are not zero.
type Options struct {
	AllocDir         string
	NetworkInterface string
	PreferIPv6       bool
	HostNetworks     map[string]model.HostNetwork

	ReservableCores, ReservedCores string

	CPUTotalCompute, MemoryTotalMB, DiskTotalMB, DiskFreeMB int
}

// A Machine is what Measure found.
type Machine struct {
	Attributes    map[string]string
	Resources     model.NodeResources
	ReservedCores int // how many of its cores are kept from tasks
}

// A platform holds the facts that each system has its own way to tell.
type platform struct {
	cpuModel          string
	cpuMHz            int64
	cores             model.CoreSet // that the agent can pin tasks to
	memoryBytes       int64
	osName, osVersion string
	defaultInterface  string
}

// assumedMHz is for processors that do not tell their speed, as in many ARM guests.
const assumedMHz = 2000

// Measure describes this machine.
func Measure(o Options) (Machine, error) {
	p := readPlatform()
	var kernel unix.Utsname
	if err := unix.Uname(&kernel); err != nil {
		return Machine{}, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return Machine{}, err
	}
	var volume unix.Statfs_t
	if err := unix.Statfs(o.AllocDir, &volume); err != nil {
		return Machine{}, fmt.Errorf("cannot measure the disk of %s: %w", o.AllocDir, err)
	}
	network, err := findNetwork(o.NetworkInterface, p.defaultInterface)
	if err != nil {
		return Machine{}, err
	}
	networks, err := withHostNetworks(network, o.HostNetworks)
	if err != nil {
		return Machine{}, err
	}
	if o.PreferIPv6 {
		for _, each := range append(networks, network) {
			slices.SortStableFunc(each.Addresses, func(a, b model.NodeAddress) int { return cmp.Compare(b.Family, a.Family) })
		}
	}
	reservable, reserved, err := reservableCores(p.cores, o.ReservableCores, o.ReservedCores)
	if err != nil {
		return Machine{}, err
	}

	cores, mhz := runtime.NumCPU(), cmp.Or(p.cpuMHz, assumedMHz)
	compute := cmp.Or(int64(o.CPUTotalCompute), int64(cores)*mhz)
	memory := cmp.Or(int64(o.MemoryTotalMB)<<20, p.memoryBytes)
	disk := cmp.Or(int64(o.DiskTotalMB)<<20, int64(volume.Blocks)*int64(volume.Bsize)) //nolint:unconvert // by architecture
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	m := Machine{
		Attributes: map[string]string{
			"cpu.arch":                  runtime.GOARCH,
			"cpu.frequency":             number(mhz),
			"cpu.modelname":             p.cpuModel,
			"cpu.numcores":              strconv.Itoa(cores),
			"cpu.reservablecores":       strconv.Itoa(len(reservable)),
			"cpu.totalcompute":          number(compute),
			"kernel.arch":               unix.ByteSliceToString(kernel.Machine[:]),
			"kernel.name":               runtime.GOOS,
			"kernel.version":            unix.ByteSliceToString(kernel.Release[:]),
			"memory.totalbytes":         number(memory),
			"muster.version":            version.Muster(),
			"nomad.service_discovery":   "true",
			"nomad.version":             version.Nomad,
			"os.name":                   cmp.Or(p.osName, runtime.GOOS),
			"os.signals":                signalNames(),
			"os.version":                p.osVersion,
			"unique.hostname":           hostname,
			"unique.network.ip-address": network.Addresses[0].Address,
			"unique.storage.bytestotal": number(disk),
		},
		Resources: model.NodeResources{
			CPU:          model.NodeCPU{Shares: compute, TotalCores: uint16(cores), Cores: reservable},
			Memory:       model.Memory{MemoryMB: memory >> 20},
			Disk:         model.Disk{DiskMB: cmp.Or(int64(o.DiskFreeMB), disk>>20)},
			NodeNetworks: networks,
		},
		ReservedCores: reserved,
	}
	if o.DiskFreeMB != 0 {
		m.Attributes["unique.storage.bytesfree"] = number(int64(o.DiskFreeMB) << 20)
	}
	if device := deviceOf(o.AllocDir); device != "" {
		m.Attributes["unique.storage.volume"] = device
	}
	return m, nil
}

// signalNames is for the constraint that Nomad adds to a job with a signal, and that stays in one exported from it.
func signalNames() string {
	var names []string
	for signal := range unix.Signal(32) {
		if name := unix.SignalName(signal); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}
