package model

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:65536 maps:65536
//msgp:ignore VolumeRequest

// An AccessMode says who may use a volume at once.
type AccessMode string

// The access modes. Only SingleWriter limits the number of allocations.
const (
	ReaderOnly   AccessMode = "single-node-reader-only"
	NodeWriter   AccessMode = "single-node-writer"
	SingleWriter AccessMode = "single-node-single-writer"
	MultiWriter  AccessMode = "single-node-multi-writer"
)

// The ways to attach a volume.
const (
	FileSystem  = "file-system"
	BlockDevice = "block-device"
)

// MkdirPlugin is the host volume plugin that every node has.
const MkdirPlugin = "mkdir"

// VolumePluginAttribute is the attribute of a node that has a host volume plugin.
func VolumePluginAttribute(plugin string) string { return "plugins.host_volume." + plugin + ".version" }

// VolumeState says whether a dynamic host volume can be used.
type VolumeState string

// The states.
const (
	VolumePending     VolumeState = "pending"
	VolumeReady       VolumeState = "ready"
	VolumeUnavailable VolumeState = "unavailable"
)

// A NodeVolume is a host volume as its node reports it. One from the node's configuration has no ID.
type NodeVolume struct {
	Path     string
	ReadOnly bool
	ID       ID `msg:",omitzero"`
}

// A VolumeCapability is one way in which a dynamic host volume may be used.
type VolumeCapability struct {
	AttachmentMode string
	AccessMode     AccessMode
}

// A VolumeConstraint is a Constraint in a form that can be stored.
type VolumeConstraint struct{ LTarget, RTarget, Operand string }

// A HostVolume is a dynamic host volume: one that was made or registered through the API.
type HostVolume struct {
	ID          ID
	Namespace   string
	Name        string // no other volume on its node has it
	PluginID    string // empty if it was registered
	NodePool    string
	NodeID      ID
	Constraints []VolumeConstraint `json:",omitempty"`

	RequestedCapacityMinBytes int64
	RequestedCapacityMaxBytes int64
	RequestedCapabilities     []VolumeCapability
	Parameters                map[string]string `json:",omitempty"`

	CapacityBytes int64
	HostPath      string // empty until its node has made it
	State         VolumeState
	Deleting      bool `json:"-" msg:",omitempty"` // so nothing new is placed on it

	CreateTime int64
	ModifyTime int64
	Stamp
}

// The limits of a HostVolume.
const (
	maxVolumeName       = 128
	maxVolumeParameters = 64 << 10
	maxVolumeRules      = 64
)

// Validate refuses a volume that could not be made.
func (v *HostVolume) Validate() error {
	least, most, size := v.RequestedCapacityMinBytes, v.RequestedCapacityMaxBytes, 0
	for key, value := range v.Parameters {
		size += len(key) + len(value)
	}
	switch {
	case v.Name == "":
		return Invalidf("the volume has no name")
	// Plugins build paths from it.
	case len(v.Name) > maxVolumeName || v.Name == "." || v.Name == ".." || strings.Contains(v.Name, "/") || strings.ContainsFunc(v.Name, unicode.IsControl):
		return Invalidf("the volume's name %.140q must be fit for a file, and at most %d bytes long", v.Name, maxVolumeName)
	case least < 0 || most < 0 || v.CapacityBytes < 0:
		return Invalidf("a capacity cannot be negative")
	case most > 0 && most < least:
		return Invalidf("capacity_max (%d) must be at least capacity_min (%d)", most, least)
	case v.PluginID == "" && !path.IsAbs(v.HostPath):
		return Invalidf("cannot register volume: host_path must be an absolute path, and is %q", v.HostPath)
	case v.PluginID == "" && v.CapacityBytes > 0 && (v.CapacityBytes < least || most > 0 && v.CapacityBytes > most):
		return Invalidf("capacity (%d) must be between capacity_min and capacity_max", v.CapacityBytes)
	case size > maxVolumeParameters:
		return Invalidf("the volume's parameters are %d bytes, and the limit is %d", size, maxVolumeParameters)
	case max(len(v.Constraints), len(v.RequestedCapabilities)) > maxVolumeRules:
		return Invalidf("a volume may have at most %d constraints, and as many capabilities", maxVolumeRules)
	}
	for _, c := range v.RequestedCapabilities {
		if modes := []AccessMode{ReaderOnly, NodeWriter, SingleWriter, MultiWriter}; !slices.Contains(modes, c.AccessMode) {
			return Invalidf("invalid access mode %q: it must be one of %v", c.AccessMode, modes)
		}
		if c.AttachmentMode != FileSystem && c.AttachmentMode != BlockDevice {
			return Invalidf("invalid attachment mode %q: it must be %s or %s", c.AttachmentMode, FileSystem, BlockDevice)
		}
	}
	for _, c := range v.Constraints {
		if c.Operand == DistinctHosts || c.Operand == DistinctProperty {
			return Invalidf("a volume cannot have a %s constraint; no two of one name are on a node as it is", c.Operand)
		}
		if _, err := Constraint(c).Compile(); err != nil {
			return Invalidf("constraint %q: %w", Constraint(c), err)
		}
	}
	return nil
}

// VolumeTerms say whose jobs may use a dynamic host volume, and how.
type VolumeTerms struct {
	Namespace    string
	Capabilities []VolumeCapability
}

// A VolumeUse is a host volume that an allocation was given on its node.
type VolumeUse struct {
	Request string // the name of the group's volume block
	Name    string
	ID      ID   `msg:",omitzero"`
	Writes  bool `msg:",omitempty"`
	Sole    bool `msg:",omitempty"` // no other allocation may write
}

// Excludes reports whether two allocations on one node cannot have these at once.
func (u VolumeUse) Excludes(other VolumeUse) bool {
	return u.Name == other.Name && u.Writes && other.Writes && (u.Sole || other.Sole)
}

// A VolumeRequest is what one allocation asks of a host volume.
type VolumeRequest struct {
	Request, Name, Namespace string
	ReadOnly                 bool
	VolumeCapability         // its AccessMode is empty if any will do
}

// RequestVolume returns what a volume block means for the allocation of an index.
func RequestVolume(namespace, label string, block *api.VolumeRequest, index uint32) VolumeRequest {
	r := VolumeRequest{
		Request: label, Name: block.Source, Namespace: namespace,
		ReadOnly:         block.ReadOnly || AccessMode(block.AccessMode) == ReaderOnly,
		VolumeCapability: VolumeCapability{cmp.Or(block.AttachmentMode, FileSystem), AccessMode(block.AccessMode)},
	}
	if block.PerAlloc {
		r.Name += "[" + strconv.Itoa(int(index)) + "]"
	}
	return r
}

// HasVolume reports whether a namespace's jobs can see a volume of that name on the node.
func (n *Node) HasVolume(namespace, name string) bool {
	volume, ok := n.HostVolumes[name]
	return ok && (volume.ID.IsZero() || n.VolumeTerms[name].Namespace == namespace)
}

// GrantVolume returns the use that the node allows a request, whatever its other allocations do.
func (n *Node) GrantVolume(r VolumeRequest) (use VolumeUse, ok bool) {
	volume := n.HostVolumes[r.Name]
	if !n.HasVolume(r.Namespace, r.Name) || volume.ReadOnly && !r.ReadOnly {
		return use, false
	}
	use = VolumeUse{Request: r.Request, Name: r.Name, ID: volume.ID, Writes: !r.ReadOnly}
	if volume.ID.IsZero() {
		use.Sole = use.Writes && r.AccessMode == SingleWriter
		return use, true
	}
	shared := false
	for _, c := range n.VolumeTerms[r.Name].Capabilities {
		if c.AttachmentMode == r.AttachmentMode && (r.AccessMode == "" || r.AccessMode == c.AccessMode) && (r.ReadOnly || c.AccessMode != ReaderOnly) {
			ok, shared = true, shared || c.AccessMode != SingleWriter
		}
	}
	use.Sole = use.Writes && !shared
	return use, ok
}

// A VolumeClaim ties one index of a group to the sticky volume that it first had.
type VolumeClaim struct {
	ID ID
	JobKey
	TaskGroupName string
	Index         uint32
	AllocID       ID // the latest to have it
	NodeID        ID
	VolumeID      ID `msg:",omitzero"`
	VolumeName    string
	Stamp
}
