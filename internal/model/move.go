package model

import (
	"cmp"
	"strconv"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore Seat

// A Seat is a place in a job that one allocation after another fills.
type Seat struct {
	JobKey
	Group  string
	Index  uint32
	Node   ID // in a system job
	Canary bool
}

// Seat returns the allocation's.
func (a *Alloc) Seat() Seat {
	if a.Job.Type.PerNode() {
		return Seat{JobKey: a.Job.Key(), Group: a.Group, Node: a.NodeID}
	}
	return Seat{JobKey: a.Job.Key(), Group: a.Group, Index: a.Index, Canary: a.Canary}
}

// StartsBeforeStop reports whether an allocation that moves runs until its replacement is healthy.
func (g *TaskGroup) StartsBeforeStop() bool { return g.Migrate != nil && g.Migrate.StartBeforeStop }

// Leaving reports whether the allocation runs only until its replacement can take over.
func (a *Alloc) Leaving() bool { return a.Transition.Has(HandOver) && a.Live() }

// Serves reports whether the allocation runs and is known to be healthy.
func (a *Alloc) Serves() bool {
	return a.Live() && a.Status == AllocRunning && a.Health == Healthy && !a.Restarting()
}

// MoveStatus is how far a move has come.
type MoveStatus string

// The statuses of a move.
const (
	MoveWaiting MoveStatus = "waiting"
	MoveBegun   MoveStatus = "moving"
	MoveDone    MoveStatus = "done"
	MoveDropped MoveStatus = "dropped"
)

// An Aim is something that a rebalance improves. Each has a measure, for which less is better.
type Aim string

// The aims, the most important first.
const (
	AimSpread   Aim = "spread"   // spread blocks
	AimCrowding Aim = "crowding" // the anti-affinity of a group's allocations
	AimPacking  Aim = "packing"  // the binpack algorithm
	AimLoad     Aim = "load"     // the spread algorithm
)

// A Measure says how far allocations are from an aim, before a rebalance and after it.
type Measure struct {
	Aim           Aim
	Before, After float64
}

// Name says what is measured.
func (m Measure) Name() string {
	return map[Aim]string{
		AimSpread: "Distance from the spread blocks", AimCrowding: "Pairs of a group on one node",
		AimPacking: "Nodes in use", AimLoad: "Deviation of the nodes' load, in %",
	}[m.Aim]
}

// Figure spells one of its values, with a fraction unless it is a count.
func (m Measure) Figure(value float64) string {
	if m.Aim == AimSpread || m.Aim == AimLoad {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 0, 64)
}

// A MoveKey orders the moves of all rebalances.
type MoveKey struct {
	Rebalance ID
	Number    int // a move may need the room that an earlier one leaves
}

// Compare orders by rebalance and then number.
func (k MoveKey) Compare(other MoveKey) int {
	return cmp.Or(k.Rebalance.Compare(other.Rebalance), cmp.Compare(k.Number, other.Number))
}

// A Move takes a seat's allocation to another node, as one step of a rebalance.
type Move struct {
	MoveKey
	JobKey
	JobModifyIndex uint64 // of the version that it was planned for
	Group          string
	Index          uint32
	// AllocID is the allocation that leaves. Until the move begins, it is the one that had the seat in the plan.
	AllocID              ID
	FromNodeID, ToNodeID ID
	Aim                  Aim
	Status               MoveStatus
	StatusDescription    string `msg:",omitempty"` // why it was dropped
	Stamp
}

// Open reports whether the move has yet to end.
func (m *Move) Open() bool { return m.Status == MoveWaiting || m.Status == MoveBegun }

// Seat returns the one that moves.
func (m *Move) Seat() Seat { return Seat{JobKey: m.JobKey, Group: m.Group, Index: m.Index} }
