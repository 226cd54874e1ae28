package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// placeVolume returns, of the nodes that could have a new volume, the one that has the fewest.
// It is part of a command so that volumes of one name which are asked for at once go to different nodes.
func placeVolume(r table.Reader, volume *model.HostVolume) (*model.Node, error) {
	nodes := Nodes.All(r)
	if !volume.NodeID.IsZero() {
		node := Nodes.Get(r, volume.NodeID)
		if node == nil {
			return nil, model.Invalidf("could not place volume %q: no such node %s", volume.Name, volume.NodeID)
		}
		nodes = slices.Values([]*model.Node{node})
	}
	var best *model.Node
	fewest, faults, faultOf := 0, map[string]int{}, volumeTest(r, volume)
	for node := range nodes {
		held := HostVolumesByNode.List(r, node.ID)
		if fault := faultOf(node, held); fault != "" {
			faults[fault]++
		} else if best == nil || len(held) < fewest {
			best, fewest = node, len(held)
		}
	}
	if best != nil {
		return best, nil
	}
	var reasons []string
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", faults[fault], fault))
	}
	return nil, model.Conflictf("could not place volume %q: no node meets constraints: %s", volume.Name, cmp.Or(strings.Join(reasons, ", "), "there are no nodes"))
}

// volumeTest returns what says why a node that holds those volumes cannot have this one too.
func volumeTest(r table.Reader, volume *model.HostVolume) func(*model.Node, []*model.HostVolume) string {
	namespace, pool, named := Namespaces.Get(r, volume.Namespace), volume.NodePool, !volume.NodeID.IsZero()
	var tests []func(*model.Node) bool
	for _, constraint := range volume.Constraints {
		test, _ := model.Constraint(constraint).Compile() // the volume is valid
		tests = append(tests, test)
	}
	return func(node *model.Node, held []*model.HostVolume) string {
		namesake, taken := node.HostVolumes[volume.Name]
		switch {
		case pool != "" && pool != model.AllPool && pool != node.NodePool:
			return fmt.Sprintf("outside the node pool %q", pool)
		case !namespace.AllowsPool(node.NodePool):
			return "in a node pool that the namespace may not use"
		case node.Status != model.NodeReady || !named && !node.Schedulable():
			return "down or ineligible"
		case taken && namesake.ID.IsZero(), slices.ContainsFunc(held, func(v *model.HostVolume) bool { return v.Name == volume.Name }):
			return "with a volume of that name"
		case volume.PluginID != "" && node.Attributes.Get(model.VolumePluginAttribute(volume.PluginID)) == "":
			return fmt.Sprintf("without the plugin %q", volume.PluginID)
		}
		for i, test := range tests {
			if !test(node) {
				return "failing " + model.Constraint(volume.Constraints[i]).String()
			}
		}
		return ""
	}
}
