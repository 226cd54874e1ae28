package model

import (
	"cmp"
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:65536 maps:65536
//msgp:ignore Capacity

// NodeStatus says whether the servers hear from a node.
type NodeStatus string

// The node statuses.
const (
	NodeReady NodeStatus = "ready"
	NodeDown  NodeStatus = "down"
	// NodeDisconnected is down, but with allocations that may outlast that.
	NodeDisconnected NodeStatus = "disconnected"
)

// Eligibility says whether a node takes new allocations.
type Eligibility string

// The eligibilities.
const (
	Eligible   Eligibility = "eligible"
	Ineligible Eligibility = "ineligible"
)

// A Fingerprint is what a node says about itself.
type Fingerprint struct {
	ID                ID
	Name              string
	Datacenter        string
	NodeClass         string
	NodePool          string
	HTTPAddr          string
	TLSEnabled        bool `msg:",omitempty"` // at HTTPAddr
	Attributes        Labels
	Meta              Labels
	Drivers           map[string]Driver
	NodeResources     NodeResources
	ReservedResources ReservedResources
	NodeMaxAllocs     int                    // 0 for no limit
	HostNetworks      map[string]HostNetwork `msg:",omitempty"`
	HostVolumes       map[string]NodeVolume  `msg:",omitempty"`
}

// A HostNetwork names the addresses of a node that are in a CIDR and on an interface, where those are set.
type HostNetwork struct{ Name, CIDR, Interface, ReservedPorts string }

// A Node is a machine that runs tasks.
type Node struct {
	Fingerprint           `msg:",flatten"`
	SecretHash            [32]byte `json:"-"` // proves that a link is this node's
	Status                NodeStatus
	StatusDescription     string
	StatusUpdatedAt       int64 // Unix seconds, rounded up so that it is later than any time read before the change
	SchedulingEligibility Eligibility
	DrainStrategy         *Drain       `msg:",omitempty"` // set while it drains
	LastDrain             *DrainRecord `msg:",omitempty"`
	Events                []NodeEvent
	// VolumeTerms are those of the dynamic ones among its HostVolumes that can be used.
	VolumeTerms map[string]VolumeTerms `json:"-" msg:",omitempty"`
	Stamp
}

// A Driver is the health of one way to run tasks.
type Driver struct {
	Attributes        Labels
	Detected          bool
	Healthy           bool
	HealthDescription string
}

// A NodeEvent is a step in a node's life.
type NodeEvent struct {
	Message     string
	Subsystem   string
	Details     map[string]string `msg:",omitempty"`
	Timestamp   Instant
	CreateIndex uint64
}

// NodeResources is all that a machine has.
type NodeResources struct {
	CPU            NodeCPU `json:"Cpu"`
	Memory         Memory
	Disk           Disk
	NodeNetworks   []NodeNetwork
	MinDynamicPort int
	MaxDynamicPort int
}

// ReservedResources is the part that tasks may not have.
type ReservedResources struct {
	CPU      CPU `json:"Cpu"`
	Memory   Memory
	Disk     Disk
	Networks ReservedNetworks
}

// NodeCPU is a machine's processors.
type NodeCPU struct {
	Shares     int64    `json:"CpuShares"`
	TotalCores uint16   `json:"TotalCpuCores"`
	Cores      []uint16 `json:"ReservableCpuCores"`
}

// CPU is an amount of processing, in MHz.
type CPU struct {
	Shares int64 `json:"CpuShares"`
}

// Memory is an amount of memory.
type Memory struct{ MemoryMB int64 }

// Disk is an amount of disk.
type Disk struct{ DiskMB int64 }

// ReservedNetworks lists ports, in the form that ParsePortRanges reads.
type ReservedNetworks struct{ ReservedHostPorts string }

// A NodeNetwork is one interface, or a mode of networking that the node offers.
type NodeNetwork struct {
	Mode      string
	Device    string
	Speed     int
	Addresses []NodeAddress
}

// A NodeAddress is an IP address. Its Alias is the host network that ports ask for.
type NodeAddress struct {
	Family        string
	Alias         string
	Address       string
	ReservedPorts string
}

// Capacity is an amount of each resource that is shared out by quantity.
type Capacity struct{ CPU, MemoryMB, DiskMB int64 }

// Plus returns the sum.
func (c Capacity) Plus(d Capacity) Capacity {
	return Capacity{c.CPU + d.CPU, c.MemoryMB + d.MemoryMB, c.DiskMB + d.DiskMB}
}

// Minus returns the difference.
func (c Capacity) Minus(d Capacity) Capacity {
	return Capacity{c.CPU - d.CPU, c.MemoryMB - d.MemoryMB, c.DiskMB - d.DiskMB}
}

// Holds reports whether there is room for d.
func (c Capacity) Holds(d Capacity) bool {
	return c.CPU >= d.CPU && c.MemoryMB >= d.MemoryMB && c.DiskMB >= d.DiskMB
}

// Capacity is what the node has for tasks.
func (f *Fingerprint) Capacity() Capacity {
	has, reserved := &f.NodeResources, &f.ReservedResources
	return Capacity{has.CPU.Shares, has.Memory.MemoryMB, has.Disk.DiskMB}.
		Minus(Capacity{reserved.CPU.Shares, reserved.Memory.MemoryMB, reserved.Disk.DiskMB})
}

// Address returns the node's first address on a host network.
func (f *Fingerprint) Address(hostNetwork string) (NodeAddress, bool) {
	alias := cmp.Or(hostNetwork, DefaultHostNetwork)
	for _, network := range f.NodeResources.NodeNetworks {
		if i := slices.IndexFunc(network.Addresses, func(a NodeAddress) bool { return a.Alias == alias }); i >= 0 {
			return network.Addresses[i], true
		}
	}
	return NodeAddress{}, false
}

// Property returns what a name such as attr.kernel.name or node.class stands for.
func (f *Fingerprint) Property(name string) (value string, set bool) {
	if key, ok := strings.CutPrefix(name, "attr."); ok {
		return f.Attributes.Lookup(key)
	}
	if key, ok := strings.CutPrefix(name, "meta."); ok {
		return f.Meta.Lookup(key)
	}
	switch name {
	case "node.unique.id":
		return f.ID.String(), true
	case "node.unique.name":
		return f.Name, true
	case "node.datacenter":
		return f.Datacenter, true
	case "node.class":
		return f.NodeClass, true
	case "node.pool":
		return f.NodePool, true
	}
	return "", false
}

// Resolve returns the property that a target refers to, or else the target itself.
func (f *Fingerprint) Resolve(target string) (value string, set bool) {
	if !isReference(target) {
		return target, true
	}
	return f.Property(strings.TrimSuffix(target[2:], "}"))
}

func isReference(target string) bool { return strings.HasPrefix(target, "${") }

// Validate refuses a fingerprint that could not be scheduled on.
func (f *Fingerprint) Validate() error {
	ports := &f.NodeResources
	switch {
	case f.ID.IsZero():
		return Invalidf("node %q has no ID", f.Name)
	case f.Name == "":
		return Invalidf("node %s has no name", f.ID)
	case f.Datacenter == "":
		return Invalidf("node %q has no datacenter", f.Name)
	case f.NodePool == AllPool:
		return Invalidf("node %q cannot be in the pool %q, which stands for every pool", f.Name, AllPool)
	case ports.MinDynamicPort < 1 || ports.MinDynamicPort > ports.MaxDynamicPort || ports.MaxDynamicPort > 65535:
		return Invalidf("node %q has the dynamic ports %d to %d; they must be a range within 1 to 65535",
			f.Name, ports.MinDynamicPort, ports.MaxDynamicPort)
	}
	if _, err := ParsePortRanges(f.ReservedResources.Networks.ReservedHostPorts); err != nil {
		return Invalidf("node %q: reserved ports: %w", f.Name, err)
	}
	return ValidatePoolName(f.NodePool)
}

// Schedulable reports whether the node takes new allocations now.
func (n *Node) Schedulable() bool {
	return n.Status == NodeReady && n.SchedulingEligibility == Eligible
}
