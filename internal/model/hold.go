package model

//go:generate go tool msgp -io=false -tests=false

// A HoldKind is a cause for which a job is kept from being placed on purpose.
type HoldKind string

// The kinds. The store decides the first two, and the scheduler the others.
const (
	HeldByDependency HoldKind = "dependency"
	HeldInQueue      HoldKind = "queue"
	HeldForGang      HoldKind = "gang" // the job is one, or the room that it needs is kept for one
	HeldByQuota      HoldKind = "quota"
)

// A Hold is something that a job waits for, other than a node with room.
type Hold struct {
	Kind HoldKind
	// Reason says it in words that follow the job's name, such as `waits for job "db" to be healthy`.
	Reason string
	// Job is the dependency, the queue's parent, or the gang that room is kept for, if that is of the same namespace.
	Job string `json:",omitzero" msg:",omitempty"`
	// Stuck says that it will not end unless somebody changes something.
	Stuck bool `json:",omitzero" msg:",omitempty"`

	// Of a dependency.
	Condition string   `json:",omitzero" msg:"-"`
	Standing  Standing `json:",omitzero" msg:"-"`

	// Of a queue: the job's place from 1, the length of the line, and max_running.
	Place   int `json:",omitzero" msg:"-"`
	Waiting int `json:",omitzero" msg:"-"`
	Limit   int `json:",omitzero" msg:"-"`

	// Keeps says that the job is a gang for which room is being set aside.
	Keeps bool   `json:",omitzero" msg:",omitempty"`
	Quota string `json:",omitzero" msg:",omitempty"`
}

// The conditions of a dependency.
const (
	WhenComplete = "complete"
	WhenHealthy  = "healthy"
)

// A Standing is how a dependency is with respect to its condition.
type Standing string

// The standings.
const (
	DependencyMet      Standing = "met"
	DependencyUnderway Standing = "underway"
	DependencyMissing  Standing = "missing"
	DependencyStopped  Standing = "stopped"
	DependencyFailed   Standing = "failed"
	DependencyEndless  Standing = "endless" // a service or system job, which never completes
)

// A Gate keeps a job from being placed until its dependencies are met and it has a turn in its queue.
type Gate struct {
	JobKey
	Stage Stage
	// Awaited and Condition are a dependency that is not met. Only a change to that job can open the gate.
	Awaited   string `msg:",omitempty"`
	Condition string `msg:",omitempty"`
	// Serving says that an earlier version is to be kept running meanwhile.
	Serving bool `msg:",omitempty"`

	// Of a dispatched job: its parent, and what orders the line.
	Queue    string `msg:",omitempty"`
	Priority int    `msg:",omitempty"`
	Arrival  uint64 `msg:",omitempty"`
	Stamp
}

// A Stage is how far a job has come through its gate.
type Stage uint8

// The stages. Their numbers are stored.
const (
	Awaiting Stage = iota // a dependency
	InLine
	Admitted // it is one of its queue's max_running
)

// Shut reports whether there is a gate, and it holds the job back.
func (g *Gate) Shut() bool { return g != nil && g.Stage != Admitted }
