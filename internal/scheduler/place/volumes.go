package place

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
)

// volume returns the tests that a node has a host volume, and that it allows what is asked of it.
func (l *Ledger) volume(r model.VolumeRequest) []*filter {
	r.Request = "" // so that all jobs share them
	has := l.filter(filterKey{Operand: "has volume", LTarget: r.Namespace, RTarget: r.Name}, func() (string, func(*model.Node) bool) {
		return fmt.Sprintf("missing host volume %q", r.Name), func(n *model.Node) bool { return n.HasVolume(r.Namespace, r.Name) }
	})
	allows := l.filter(filterKey{Operand: "grants volume", RTarget: fmt.Sprintf("%#v", r)}, func() (string, func(*model.Node) bool) {
		asked := "writing"
		if r.ReadOnly {
			asked = "reading"
		}
		if r.AccessMode != "" {
			asked = string(r.AccessMode)
		}
		if r.AttachmentMode != model.FileSystem {
			asked += " as a " + r.AttachmentMode
		}
		return fmt.Sprintf("host volume %q does not allow %s", r.Name, asked), func(n *model.Node) bool { _, ok := n.GrantVolume(r); return ok }
	})
	return []*filter{has, allows}
}

// commonVolumes returns the tests for the volumes that all of a group's allocations ask for alike.
func (l *Ledger) commonVolumes(job *model.JobSpec, group *model.TaskGroup) (filters []*filter) {
	if len(group.Volumes) == 0 {
		return nil
	}
	for _, label := range slices.Sorted(maps.Keys(group.Volumes)) {
		if block := group.Volumes[label]; !block.PerAlloc {
			filters = append(filters, l.volume(model.RequestVolume(job.Namespace, label, block, 0))...)
		}
	}
	return filters
}

// Aim turns to one allocation of the group, whose volumes may differ from the others'. Shortfall speaks of the last.
func (g *Group) Aim(request Request) {
	if g.yields != request.Yields && g.ledger.Keeping() {
		g.search, g.hopeless = search{}, nil
	}
	if g.yields = request.Yields; len(g.group.Volumes) == 0 {
		return
	}
	var own []*filter
	if claim := request.Sticky; claim != nil {
		own = append(own, &filter{
			reason: fmt.Sprintf("sticky volume %q is on node %s", claim.VolumeName, claim.NodeID.Short()),
			test:   func(n *model.Node) bool { return n.ID == claim.NodeID },
		})
	}
	g.volumes = g.volumes[:0]
	for _, label := range slices.Sorted(maps.Keys(g.group.Volumes)) {
		block := g.group.Volumes[label]
		r := model.RequestVolume(g.spec.Namespace, label, block, request.Index)
		if g.volumes = append(g.volumes, r); block.PerAlloc {
			own = append(own, g.ledger.volume(r)...)
		}
	}
	if filters := slices.Concat(g.common, own); !slices.Equal(filters, g.filters) {
		g.filters, g.search, g.hopeless = filters, search{}, nil
	}
}

// Alike reports whether a node that suits one of the group's allocations suits them all.
func (g *Group) Alike() bool { return len(g.filters) == len(g.common) }

// uses returns what a node that suits the group gives it.
func (g *Group) uses(s slot) (uses []model.VolumeUse) {
	for _, r := range g.volumes {
		use, _ := g.ledger.accounts[s].node.GrantVolume(r)
		uses = append(uses, use)
	}
	return uses
}

// busyVolume names a volume that another allocation's use keeps from the group, if any.
func (g *Group) busyVolume(s slot) string {
	for _, use := range g.uses(s) {
		if slices.ContainsFunc(g.ledger.accounts[s].volumes, use.Excludes) {
			return fmt.Sprintf("host volume %q has its writer", use.Name)
		}
	}
	return ""
}
