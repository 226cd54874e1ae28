package model

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// DefaultHostNetwork is the network of a port that names none.
const DefaultHostNetwork = "default"

// The modes of a network. One of CNI's is its name after the prefix.
const (
	HostMode   = "host"
	BridgeMode = "bridge"
	NoneMode   = "none"
	CNIPrefix  = "cni/"
)

// A Network is the ports and the kind of network that a group asks for.
type Network struct {
	Mode          string         `json:",omitzero"`
	Device        string         `json:",omitzero"`
	CIDR          string         `json:",omitzero"`
	IP            string         `json:",omitzero"`
	Hostname      string         `json:",omitzero"`
	MBits         int            `json:",omitzero" change:"inplace"`
	DNS           *api.DNSConfig `json:",omitzero"`
	CNI           *api.CNIConfig `json:",omitzero"`
	ReservedPorts []Port         `json:",omitzero" diff:"Static Port"`
	DynamicPorts  []Port         `json:",omitzero" diff:"Dynamic Port"`
}

// A Port is a request for one port of the node: Value if that is set, or else any.
type Port struct {
	Label           string
	Value           int    `json:",omitzero"`
	To              int    `json:",omitzero"`
	HostNetwork     string `json:",omitzero"`
	IgnoreCollision bool   `json:",omitzero"`
}

// Network is the block that says what network the group's tasks are in. It always has a mode.
func (g *TaskGroup) Network() (network Network) {
	if len(g.Networks) > 0 {
		network = g.Networks[0]
	}
	network.Mode = cmp.Or(network.Mode, HostMode)
	return network
}

// IsHostname reports whether a name can be that of a machine.
func IsHostname(name string) bool {
	const longest = 64 // that Linux takes
	return len(name) <= longest && !slices.ContainsFunc(strings.Split(name, "."), func(label string) bool { return !isName(label, "-_") })
}

// Ports yields each port that the group asks for, with the task whose own
// network block asks for it, or nil for the group's. Alloc.Ports has this order.
func (g *TaskGroup) Ports() iter.Seq2[Port, *Task] {
	return func(yield func(Port, *Task) bool) {
		each := func(networks []Network, task *Task) bool {
			for i := range networks {
				for _, ports := range [][]Port{networks[i].ReservedPorts, networks[i].DynamicPorts} {
					for _, port := range ports {
						if !yield(port, task) {
							return false
						}
					}
				}
			}
			return true
		}
		if !each(g.Networks, nil) {
			return
		}
		for _, task := range g.Tasks {
			if !each(task.Resources.Networks, task) {
				return
			}
		}
	}
}

// PortRanges is a set of ports, as pairs of the first and the last.
type PortRanges [][2]uint16

// ParsePortRanges reads a list such as "22,80,8500-8600".
func ParsePortRanges(list string) (PortRanges, error) {
	var ranges PortRanges
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		first, last, ok := parseRange(part)
		if !ok || first == 0 {
			return nil, Invalidf("%q is not a port or a range of ports from 1 to 65535", part)
		}
		ranges = append(ranges, [2]uint16{first, last})
	}
	return ranges, nil
}

// parseRange reads a number, or two with a hyphen between them.
func parseRange(text string) (first, last uint16, ok bool) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	from, to, ok := both(low, high, func(s string) (uint64, error) { return strconv.ParseUint(strings.TrimSpace(s), 10, 16) })
	return uint16(from), uint16(to), ok && from <= to
}

// Contains reports whether the port is in the set.
func (r PortRanges) Contains(port uint16) bool {
	return slices.ContainsFunc(r, func(span [2]uint16) bool { return span[0] <= port && port <= span[1] })
}
