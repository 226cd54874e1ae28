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
	Turn       Turn

	Services []Service            `msg:",omitempty"` // those that are to be registered now
	Network  *model.NetworkStatus `msg:",omitempty"`
}

// A Turn is the latest that the servers gave the allocation in a rolling restart.
type Turn struct {
	Given   uint64        `msg:",omitempty"`
	From    model.Instant `msg:",omitempty"` // when its times count from
	Health  model.Health  `msg:",omitempty"`
	Retaken bool          `msg:",omitempty"` // a second change has been let into it
}

// A TurnStep is how far a task is through its allocation's turn. The numbers are stored.
type TurnStep uint8

// The steps.
const (
	TurnDue TurnStep = iota + 1 // its hook is to make the change
	TurnStopping
	TurnTaken
)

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

	WantsTurn bool     `msg:",omitempty"` // its hook holds back a change
	Step      TurnStep `msg:",omitempty"`

	// Unseen says that this agent has yet to find the run, which may have ended while there was none.
	Unseen bool `msg:"-"`
}
