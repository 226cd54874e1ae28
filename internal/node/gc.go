package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/muster/muster/internal/model"
)

// GC says when a node deletes ended allocations that the servers still know. Without an Interval it never does.
type GC struct {
	Interval  time.Duration
	MaxAllocs int // how many ended ones to keep
	// The percentages in use, of the disk that holds their folders, above which to keep none.
	DiskThreshold, InodeThreshold float64
}

// collectGarbage keeps to the count as allocations end, and looks at the disk at each interval.
func (n *Node) collectGarbage(gc GC) {
	for ticks := time.Tick(gc.Interval); ; {
		full := func() bool { return false }
		select {
		case <-n.ctx.Done():
			return
		case <-n.ended:
		case <-ticks:
			full = func() bool {
				use, err := disk.Usage(n.host.AllocDir)
				return err == nil && (use.UsedPercent > gc.DiskThreshold || use.InodesUsedPercent > gc.InodeThreshold)
			}
		}
		garbage := n.garbage()
		for i, a := range garbage {
			if len(garbage)-i <= gc.MaxAllocs && !full() || n.ctx.Err() != nil {
				break
			}
			n.collect(a)
		}
	}
}

// garbage lists the ended allocations, oldest first, less those whose data another has yet to inherit.
func (n *Node) garbage() (garbage []*allocation) {
	n.mu.Lock()
	defer n.mu.Unlock()
	bequeathed := map[model.ID]bool{}
	for _, a := range n.allocs {
		if a.endedAt != 0 && !a.removed {
			garbage = append(garbage, a)
			continue
		}
		for _, id := range a.Inherits() {
			bequeathed[id] = true
		}
	}
	slices.SortFunc(garbage, func(a, b *allocation) int { return cmp.Compare(a.endedAt, b.endedAt) })
	return slices.DeleteFunc(garbage, func(a *allocation) bool { return bequeathed[a.ID] })
}

// collect deletes an ended allocation, unless the servers have yet to store its
// end: without its record, the node would take their word that it is still to run.
func (n *Node) collect(a *allocation) (collected bool) {
	if n.bequeathed(a) {
		return false
	}
	n.mu.Lock()
	collected = !a.removed && !n.link.Pending(a.ID) && n.ctx.Err() == nil
	if collected {
		a.removed = true
		n.wg.Add(1)
	}
	n.mu.Unlock()
	if collected {
		defer n.wg.Done()
		n.remove(a)
	}
	return collected
}

// CollectAll deletes every ended allocation that can be.
func (n *Node) CollectAll(ctx context.Context) error {
	for _, a := range n.garbage() {
		if ctx.Err() != nil {
			break
		}
		n.collect(a)
	}
	return ctx.Err()
}

// Collect deletes one ended allocation.
func (n *Node) Collect(id model.ID) error {
	a, err := n.find(id)
	if err == nil && (!slices.Contains(n.garbage(), a) || !n.collect(a)) {
		return model.Conflictf("allocation not eligible for GC: it has not ended, the servers have not heard that it has, or another is to inherit its data")
	}
	return err
}
