package model

import "time"

// RestartPolicy says how a node restarts a task that ended.
type RestartPolicy struct {
	Attempts        int
	Interval        time.Duration
	Delay           time.Duration
	Mode            string // "fail" or "delay", once the attempts are spent
	RenderTemplates bool
}

// ReschedulePolicy says how the scheduler replaces an allocation that failed.
type ReschedulePolicy struct {
	Attempts      int
	Interval      time.Duration
	Delay         time.Duration
	DelayFunction string // "constant", "exponential" or "fibonacci"
	MaxDelay      time.Duration
	Unlimited     bool
}

// UpdateStrategy says how a new version replaces the old.
type UpdateStrategy struct {
	Stagger          time.Duration
	MaxParallel      int
	HealthCheck      string
	MinHealthyTime   time.Duration
	HealthyDeadline  time.Duration
	ProgressDeadline time.Duration
	Canary           int
	AutoRevert       bool
	AutoPromote      bool
}

// MigrateStrategy says how allocations leave a draining node.
type MigrateStrategy struct {
	MaxParallel     int
	HealthCheck     string
	MinHealthyTime  time.Duration
	HealthyDeadline time.Duration
	StartBeforeStop bool `json:",omitzero" diff:"omitzero"`
}

// Disconnect says what becomes of an allocation whose node is out of reach.
type Disconnect struct {
	LostAfter         time.Duration
	StopOnClientAfter *time.Duration
	Replace           bool
	Reconcile         string
}

// Periodic launches a job on a schedule.
type Periodic struct {
	Enabled         bool
	Spec            string
	Specs           []string
	SpecType        string
	ProhibitOverlap bool
	TimeZone        string
}

// Parameterized makes a job a pattern that is dispatched with arguments.
type Parameterized struct {
	Payload      string
	MetaRequired []string
	MetaOptional []string
	MaxRunning   int `json:",omitzero" diff:"omitzero"` // 0 is no limit
}

// A Dependency holds a job's placement until another job of its namespace meets a condition.
type Dependency struct {
	Job       string `hcl:",label" diff:"key"`
	Condition string `hcl:"condition,optional"` // "complete" or "healthy"
}
