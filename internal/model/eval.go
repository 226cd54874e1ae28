package model

//go:generate go tool msgp -io=false -tests=false
//msgp:replace JobType with:string

// EvalStatus is how far an evaluation has come.
type EvalStatus string

// The evaluation statuses.
const (
	EvalPending  EvalStatus = "pending"
	EvalBlocked  EvalStatus = "blocked"
	EvalComplete EvalStatus = "complete"
	EvalFailed   EvalStatus = "failed"
	EvalCanceled EvalStatus = "canceled"
)

// A Trigger is why a job is evaluated.
type Trigger string

// The triggers.
const (
	JobRegistered     Trigger = "job-register"
	JobDeregistered   Trigger = "job-deregister"
	NodeUpdated       Trigger = "node-update"
	AllocFailure      Trigger = "alloc-failure"
	QueuedAllocs      Trigger = "queued-allocs"
	JobScaled         Trigger = "job-scaling"
	PeriodicLaunch    Trigger = "periodic-job"
	NodeDraining      Trigger = "node-drain"
	AllocStopped      Trigger = "alloc-stop"
	AllocMoved        Trigger = "alloc-move"
	DeploymentMoved   Trigger = "deployment-watcher"
	Preempted         Trigger = "preemption"
	Reconnected       Trigger = "reconnect"
	DisconnectTimeout Trigger = "max-disconnect-timeout"
)

// An Eval is a request to bring a job's allocations in line with its spec, and its outcome.
type Eval struct {
	ID ID
	JobKey
	JobModifyIndex    uint64 `json:",omitzero"`
	Type              JobType
	Priority          int
	TriggeredBy       Trigger
	NodeID            ID `json:",omitzero" msg:",omitzero"`
	DeploymentID      ID `json:",omitzero" msg:",omitzero"`
	Status            EvalStatus
	StatusDescription string  `json:",omitzero" msg:",omitempty"`
	WaitUntil         Instant `json:",omitzero" msg:",omitempty"`
	PreviousEval      ID      `json:",omitzero" msg:",omitzero"`
	BlockedEval       ID      `json:",omitzero" msg:",omitzero"`

	FailedTGAllocs    map[string]*Shortfall `json:",omitzero" msg:",omitempty"`
	QueuedAllocations map[string]int        `json:",omitzero" msg:",omitempty"`
	PlanAnnotations   Annotations           `json:",omitzero" msg:",omitempty"`
	SnapshotIndex     uint64                `json:",omitzero" msg:",omitempty"`

	// Of a blocked one: what the scheduler found that it waits for besides room, and if that is a quota, its name.
	Hold              *Hold  `json:",omitzero" msg:",omitempty"`
	QuotaLimitReached string `json:",omitzero" msg:",omitempty"`

	CreateTime int64
	ModifyTime int64
	Stamp
}

// Open reports whether the scheduler has yet to finish with the evaluation.
func (e *Eval) Open() bool { return e.Status == EvalPending || e.Status == EvalBlocked }

// A Shortfall says why some of a group could not be placed.
type Shortfall struct {
	NodePool           string
	NodesInPool        int
	NodesAvailable     map[string]int `msg:",omitempty"` // by datacenter
	NodesEvaluated     int
	NodesFiltered      int
	ClassFiltered      map[string]int `msg:",omitempty"`
	ConstraintFiltered map[string]int `msg:",omitempty"`
	NodesExhausted     int
	ClassExhausted     map[string]int `msg:",omitempty"`
	DimensionExhausted map[string]int `msg:",omitempty"`
	QuotaExhausted     []string       `msg:",omitempty"`
	// CoalescedFailures is how many failed besides the first.
	CoalescedFailures int
}
