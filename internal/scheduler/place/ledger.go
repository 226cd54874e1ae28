// Package place decides where allocations go.
//
// It has no clock and no goroutine, and its one source of chance is passed in.
package place

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A Ledger knows each node's capacity and ports, less what live allocations hold
// and what plans on their way into the log have reserved.
type Ledger struct {
	accounts []account
	slots    map[model.ID]slot
	vacant   []slot
	// free is apart from accounts so that a scan for room stays in the processor's cache.
	free    []model.Capacity
	open    bitset // takes new allocations
	used    bitset // holds at least one
	filters map[filterKey]*filter
	keeps   int
}

// A slot is a node's place in the ledger's arrays and bitsets.
type slot int32

type account struct {
	node     *model.Node
	total    model.Capacity
	reserved model.PortRanges
	claims   int
	ports    []model.Address // sorted; twice while a plan hands one over
	cores    []uint16        // likewise
	volumes  []model.VolumeUse
	kept     []keptClaim
	revision uint32 // rises with each change, which outdates the node's scores
	shared   bool   // a clone has the same ports, cores and volumes
}

// A Claim is what one allocation holds.
type Claim struct {
	Node    model.ID
	Demand  model.Capacity
	Ports   []model.Address
	Cores   []uint16
	Volumes []model.VolumeUse
}

// ClaimOf returns what an allocation holds while it is live.
func ClaimOf(alloc *model.Alloc) Claim {
	return Claim{alloc.NodeID, alloc.Demand(), alloc.Ports, alloc.Cores, alloc.Volumes}
}

// NewLedger returns a ledger of no nodes.
func NewLedger() *Ledger {
	return &Ledger{slots: map[model.ID]slot{}, filters: map[filterKey]*filter{}}
}

// Clone returns a ledger of the same nodes and claims, with no room kept. Another goroutine may use it.
func (l *Ledger) Clone() *Ledger {
	for s := range l.accounts {
		l.accounts[s].shared = true
	}
	clone := &Ledger{
		accounts: slices.Clone(l.accounts), slots: maps.Clone(l.slots), vacant: slices.Clone(l.vacant),
		free: slices.Clone(l.free), open: slices.Clone(l.open), used: slices.Clone(l.used), filters: map[filterKey]*filter{},
	}
	for s := range clone.accounts {
		clone.accounts[s].kept = nil
	}
	return clone
}

// own returns an account whose claims may be changed.
func (l *Ledger) own(s slot) *account {
	a := &l.accounts[s]
	if a.shared {
		a.ports, a.cores, a.volumes, a.shared = slices.Clone(a.ports), slices.Clone(a.cores), slices.Clone(a.volumes), false
	}
	return a
}

// SetNode adds a node or takes note of its changes.
func (l *Ledger) SetNode(node *model.Node) {
	s := l.slotOf(node.ID)
	a := &l.accounts[s]
	l.free[s] = l.free[s].Minus(a.total).Plus(node.Capacity())
	a.node, a.total = node, node.Capacity()
	a.reserved, _ = model.ParsePortRanges(node.ReservedResources.Networks.ReservedHostPorts) // checked at registration
	a.revision++
	l.open.set(s, node.Schedulable())
	for _, f := range l.filters {
		f.known.set(s, false)
	}
}

// RemoveNode forgets a node. Its account stays until its last claim is released.
func (l *Ledger) RemoveNode(id model.ID) {
	if s, ok := l.slots[id]; ok {
		l.accounts[s].node = nil
		l.open.set(s, false)
		l.retire(id, s)
	}
}

// Hold takes a claim from its node.
func (l *Ledger) Hold(claim Claim) { l.hold(l.slotOf(claim.Node), claim) }

func (l *Ledger) hold(s slot, claim Claim) {
	a := l.own(s)
	l.free[s] = l.free[s].Minus(claim.Demand)
	a.ports, a.cores = insert(a.ports, claim.Ports, byPort), insert(a.cores, claim.Cores, cmp.Compare)
	a.volumes = append(a.volumes, claim.Volumes...)
	a.claims++
	a.revision++
	l.used.set(s, true)
}

// Release gives back a claim that was held.
func (l *Ledger) Release(claim Claim) {
	s := l.slots[claim.Node]
	a := l.own(s)
	l.free[s] = l.free[s].Plus(claim.Demand)
	a.ports, a.cores = remove(a.ports, claim.Ports, byPort), remove(a.cores, claim.Cores, cmp.Compare)
	for _, use := range claim.Volumes {
		i := slices.Index(a.volumes, use)
		a.volumes = slices.Delete(a.volumes, i, i+1)
	}
	a.claims--
	a.revision++
	l.used.set(s, a.claims > 0)
	l.retire(claim.Node, s)
}

// slotOf returns a node's slot, opening an account if it has none.
func (l *Ledger) slotOf(id model.ID) slot {
	s, ok := l.slots[id]
	switch {
	case ok:
		return s
	case len(l.vacant) > 0:
		s, l.vacant = l.vacant[len(l.vacant)-1], l.vacant[:len(l.vacant)-1]
	default:
		s, l.accounts, l.free = slot(len(l.accounts)), append(l.accounts, account{}), append(l.free, model.Capacity{})
	}
	l.slots[id] = s
	return s
}

func (l *Ledger) retire(id model.ID, s slot) {
	if a := &l.accounts[s]; a.node == nil && a.claims == 0 {
		delete(l.slots, id)
		*a, l.free[s], l.vacant = account{}, model.Capacity{}, append(l.vacant, s)
	}
}

func insert[T any](sorted, items []T, compare func(a, b T) int) []T {
	for _, item := range items {
		i, _ := slices.BinarySearchFunc(sorted, item, compare)
		sorted = slices.Insert(sorted, i, item)
	}
	return sorted
}

func remove[T any](sorted, items []T, compare func(a, b T) int) []T {
	for _, item := range items {
		i, _ := slices.BinarySearchFunc(sorted, item, compare)
		sorted = slices.Delete(sorted, i, i+1)
	}
	return sorted
}

func byPort(a, b model.Address) int {
	if a.Port != b.Port {
		return cmp.Compare(a.Port, b.Port)
	}
	return strings.Compare(a.IP, b.IP)
}
