package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// A Drain moves a node's allocations elsewhere.
type Drain struct {
	Deadline         time.Duration // 0 for none, below 0 for at once
	IgnoreSystemJobs bool
	ForceDeadline    Instant // when all that is left is stopped, or 0
	StartedAt        Instant
}

// The statuses of a DrainRecord.
const (
	DrainRunning  = "draining"
	DrainComplete = "complete"
	DrainCanceled = "canceled"
)

// A DrainRecord is the story of a node's latest drain.
type DrainRecord struct {
	StartedAt  Instant
	UpdatedAt  Instant
	Status     string
	AccessorID string
	Meta       map[string]string `msg:",omitempty"`
}
