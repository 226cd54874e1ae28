package state

import "github.com/muster/muster/internal/model"

//go:generate go tool msgp -io=false -tests=false

// A Record is all that a node knows of an allocation. Its field names are the stored format.
type Record struct {
	Alloc *model.Alloc
	Boot  string // the boot in which a server last said that the allocation is ours
	Tasks []Task
	// StopAt is when the tasks are to be stopped, once the group's shutdown_delay has begun.
	StopAt model.Instant

	// Predecessors are the allocations on this node whose place it takes, the latest first.
	Predecessors []model.ID
	AdmittedAt   model.Instant // when the node first had room for it
	Halt         Halt

	// Health is the verdict for Alloc.Deployment, whose times count from JudgedFrom.
	Health     model.Health
	JudgedFrom model.Instant

	Services []Service            `msg:",omitempty"` // those that are to be registered now
	Network  *model.NetworkStatus `msg:",omitempty"`
}

// A Halt is a node's own reason to stop an allocation. The numbers are stored.
type Halt uint8

// The reasons.
const (
	Expired Halt = iota + 1 // its max_run_duration is over
	CutOff                  // its stop_on_client_after is
)

// A Restart says that a task is being stopped only to start again. The numbers are stored.
type Restart uint8

// The kinds of restart.
const (
	RestartAlone     Restart = iota + 1
	RestartWithGroup         // in the order of the first start
)

// A Task is a task's public state and the node's own notes on it.
type Task struct {
	State model.TaskState
	Run   uint64 // how many runs have ended, which names the present one

	Window   model.Instant // when the restart policy's interval began
	Attempts int           // restarts since then
	StartAt  model.Instant // when it may start again
	SignalAt model.Instant // when it gets its kill signal, once it is being stopped
	Restart  Restart
	Blamed   bool // the restart counts against its policy

	// Unseen says that this agent has yet to find the run, which may have ended while there was none.
	Unseen bool `msg:"-"`
}
