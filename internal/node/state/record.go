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

	// Health is the verdict for Alloc.Deployment, whose times count from JudgedFrom.
	Health     model.Health
	JudgedFrom model.Instant
}

// A Task is a task's public state and the node's own notes on it.
type Task struct {
	State model.TaskState
	Run   uint64 // how many runs have ended, which names the present one

	Window   model.Instant // when the restart policy's interval began
	Attempts int           // restarts since then
	StartAt  model.Instant // when it may start again
	SignalAt model.Instant // when it gets its kill signal, once it is being stopped

	// Unseen says that this agent has yet to find the run, which may have ended while there was none.
	Unseen bool `msg:"-"`
}
