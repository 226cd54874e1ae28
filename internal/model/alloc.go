package model

import (
	"iter"
	"strconv"
	"time"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:65536 maps:65536
//msgp:tuple Address Score
//msgp:ignore BoundPort

// DesiredStatus is what the scheduler wants of an allocation.
type DesiredStatus uint8

// The desired statuses. Their numbers are stored.
const (
	DesiredRun DesiredStatus = iota
	DesiredStop
	DesiredEvict
)

func (s DesiredStatus) String() string { return [...]string{"run", "stop", "evict"}[s] }

// ClientStatus is what an allocation's node last said of it.
type ClientStatus uint8

// The client statuses. Their numbers are stored.
const (
	AllocPending ClientStatus = iota
	AllocRunning
	AllocUnknown
	AllocComplete
	AllocFailed
	AllocLost
)

func (s ClientStatus) String() string {
	return [...]string{"pending", "running", "unknown", "complete", "failed", "lost"}[s]
}

// Terminal reports whether the status is final.
func (s ClientStatus) Terminal() bool { return s >= AllocComplete }

// Health says whether an allocation came up well: for its deployment if it has one,
// and otherwise by its group's migrate block. It is settled once for each deployment.
type Health uint8

// The verdicts. Their numbers are stored.
const (
	HealthUnset Health = iota
	Healthy
	Unhealthy
)

// A Transition is a set of things asked of the scheduler or the node for one allocation.
type Transition uint8

// The transitions. Their numbers are stored.
const (
	Migrate         Transition = 1 << iota // leave a draining node
	Replace                                // stop, and be placed anew
	ForceReschedule                        // be replaced now, whatever the policy says
	NoShutdownDelay
	HandOver // leave once its replacement has a place, or with start_before_stop is healthy
)

// Has reports whether any of the others is asked.
func (t Transition) Has(others Transition) bool { return t&others != 0 }

// An Alloc is one instance of a task group on one node. There can be millions,
// so it holds only what its job does not; the API's shape is built from both.
type Alloc struct {
	ID      ID
	NodeID  ID
	EvalID  ID
	Job     *JobVersion `msg:"-"`
	Group   string
	Ports   []Address   `msg:",omitempty"` // one for each of the group's Ports
	Cores   []uint16    `msg:",omitempty"` // reserved, for each task that asks in turn
	Volumes []VolumeUse `msg:",omitempty"`
	Score   Score
	Index   uint32
	CoreMHz uint32 `msg:",omitempty"` // what each of Cores takes of its node's processing

	Desired            DesiredStatus  `msg:",omitempty"`
	Status             ClientStatus   `msg:",omitempty"`
	DesiredDescription string         `msg:",omitempty"`
	Tasks              []TaskState    `msg:",omitempty"`
	Services           []Registration `msg:",omitempty"`
	Network            *NetworkStatus `msg:",omitempty"` // nil on the host's

	Deployment ID      `msg:",omitzero"`
	Canary     bool    `msg:",omitempty"` // until it is promoted
	Health     Health  `msg:",omitempty"`
	HealthTime Instant `msg:",omitempty"`
	Turn       Turn    `msg:",omitzero"`

	Transition Transition `msg:",omitempty"`
	// Oversubscribed says that its tasks may use their MemoryMaxMB.
	Oversubscribed bool `msg:",omitempty"`
	Preempted      []ID `msg:",omitempty"` // evicted to make its room
	PreemptedBy    ID   `msg:",omitzero"`
	// UnknownSince is when its node was found to be out of reach, until the scheduler has dealt with its return.
	UnknownSince Instant `msg:",omitempty"`

	Previous     ID           `msg:",omitzero"` // the allocation that this one replaces
	Next         ID           `msg:",omitzero"` // the one that replaces it
	FollowupEval ID           `msg:",omitzero"` // the evaluation that will replace it
	Reschedules  []Reschedule `msg:",omitempty"`

	// AllocModifyIndex is the last change that the node has to hear of.
	AllocModifyIndex uint64
	CreateTime       Instant
	ModifyTime       Instant
	EndTime          Instant `msg:",omitempty"` // when the servers learnt of its end, by their own clock
	Stamp
}

// Name is the allocation's job, group and index, such as web.api[0].
func (a *Alloc) Name() string {
	return a.Job.ID + "." + a.Group + "[" + strconv.Itoa(int(a.Index)) + "]"
}

// TaskGroup is the spec that the allocation runs.
func (a *Alloc) TaskGroup() *TaskGroup { return a.Job.Group(a.Group) }

// Live reports whether the allocation should run and has not ended. Only a live
// one holds capacity and ports; its node delays a successor until it has stopped.
func (a *Alloc) Live() bool { return a.Desired == DesiredRun && !a.Status.Terminal() }

// Final reports whether the allocation was the last of its index for a batch job's
// version: it completed, or a drain's deadline cut it short.
func (a *Alloc) Final() bool {
	return a.Desired == DesiredRun && a.Status == AllocComplete || a.Next.IsZero() && a.Transition.Has(Migrate)
}

// Dismissed reports whether the allocation was stopped because its job no longer wanted it,
// rather than lost, evicted or moved.
func (a *Alloc) Dismissed() bool {
	return a.Desired == DesiredStop && a.Status != AllocLost && !a.Transition.Has(Migrate|Replace)
}

// Outlasts reports whether the allocation is kept as unknown, rather than lost, when its node goes silent.
func (a *Alloc) Outlasts() bool {
	policy := a.TaskGroup().Disconnect
	return policy != nil && a.Live() && (!policy.Replace || policy.LostAfter > 0 && a.Status != AllocPending)
}

// Demand is what the allocation takes from its node.
func (a *Alloc) Demand() Capacity {
	return a.TaskGroup().Demand().Plus(Capacity{CPU: int64(len(a.Cores)) * int64(a.CoreMHz)})
}

// An Address is a port of one of a node's IP addresses.
type Address struct {
	IP   string
	Port uint16
}

// A NetworkStatus is where an allocation is in a network of its own.
type NetworkStatus struct{ InterfaceName, Address, AddressIPv6 string }

// A BoundPort is a requested port and the address that it was given.
type BoundPort struct {
	Request Port
	Task    *Task // nil for a port of the whole group
	Address
}

// BoundPorts yields the allocation's ports.
func (a *Alloc) BoundPorts() iter.Seq[BoundPort] {
	return func(yield func(BoundPort) bool) {
		i := 0
		for port, task := range a.TaskGroup().Ports() {
			if !yield(BoundPort{port, task, a.Ports[i]}) {
				return
			}
			i++
		}
	}
}

// Inside is the port at which a task in a network of its own gets the traffic.
func (p BoundPort) Inside() int {
	if p.Request.To > 0 {
		return p.Request.To
	}
	return int(p.Port)
}

// A Score says why the node was chosen. Total is the mean of the other parts that apply.
type Score struct {
	Evaluated    uint32 // how many nodes were compared
	Fit          float32
	AntiAffinity float32
	Penalty      float32
	Affinity     float32
	Spread       float32
	Total        float32
}

// A Reschedule records one replacement of a failed allocation.
type Reschedule struct {
	RescheduleTime int64
	PrevAllocID    ID
	PrevNodeID     ID
	Delay          time.Duration
}

// An AllocReport is all that a node knows of an allocation. A later one replaces it whole.
type AllocReport struct {
	ID       ID
	Status   ClientStatus
	Tasks    []TaskState
	Services []Registration `msg:",omitempty"`
	Network  *NetworkStatus `msg:",omitempty"`
	// Health is the node's verdict for the Deployment that it knew the allocation to be in.
	Health     Health     `msg:",omitempty"`
	Deployment ID         `msg:",omitzero"`
	Turn       TurnReport `msg:",omitzero"`
}

// The states of a task.
const (
	TaskPending = "pending"
	TaskRunning = "running"
	TaskDead    = "dead"
)

// MaxTaskEvents is how many of a task's latest events are kept.
const MaxTaskEvents = 10

// A TaskState is the progress of one task.
type TaskState struct {
	Name        string
	State       string
	Failed      bool    `msg:",omitempty"`
	Restarts    uint64  `msg:",omitempty"`
	LastRestart Instant `msg:",omitempty"`
	StartedAt   Instant `msg:",omitempty"`
	FinishedAt  Instant `msg:",omitempty"`
	Events      []TaskEvent
}

// Restarting reports whether the task is between two tries.
func (t TaskState) Restarting() bool { return t.State == TaskPending && t.Restarts > 0 }

// A TaskEvent is a step in a task's life. Type and the keys of Details are
// Nomad's, such as "Terminated" and exit_code, since scripts match on them.
type TaskEvent struct {
	Type    string
	Time    Instant
	Message string
	Details Labels `msg:",omitzero"`
}
