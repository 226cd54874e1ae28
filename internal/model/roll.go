package model

import (
	"fmt"
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore Roll RollStatus

// RollingRestart is the change_mode by which a group's allocations take a template's change in turns.
const RollingRestart = "rolling_restart"

// RestartsInTurns reports whether any of the group's templates has that mode.
func (g *TaskGroup) RestartsInTurns() bool {
	return slices.ContainsFunc(g.Tasks, func(task *Task) bool {
		return slices.ContainsFunc(task.Templates, func(t Template) bool { return t.ChangeMode == RollingRestart })
	})
}

// A Turn is an allocation's part in its group's rolling restarts.
type Turn struct {
	Given  uint64 `msg:",omitempty"` // where the log gave it the latest
	Wanted bool   `msg:",omitempty"` // its node holds back a change
	Open   bool   `msg:",omitempty"` // its node has yet to give a verdict on the latest
	// Failed says that the last verdict on its seat was bad. It passes to the replacement, whose files are as new.
	Failed bool `msg:",omitempty"`
}

// IsZero lets an allocation without turns be stored without any.
func (t Turn) IsZero() bool { return t == Turn{} }

// A TurnReport is what a node says of an allocation's rolling restarts.
type TurnReport struct {
	Wanted bool   `msg:",omitempty"`
	Given  uint64 `msg:",omitempty"` // the latest that it has heard of
	Health Health `msg:",omitempty"` // the verdict on that
}

// IsZero does the same for a report.
func (r TurnReport) IsZero() bool { return r == TurnReport{} }

// After returns the turn as a report leaves it.
func (t Turn) After(report TurnReport) Turn {
	if t.Wanted = report.Wanted; report.Given == t.Given && report.Health != HealthUnset {
		t.Open, t.Failed = false, report.Health == Unhealthy
	}
	return t
}

// Due reports whether a turn is called for: to take a change, or to show that a replacement is better than what failed.
func (t Turn) Due() bool { return !t.Open && (t.Wanted || t.Failed && t.Given == 0) }

// Restarting reports whether the allocation takes up one of its group's turns. One that is out of reach does not.
func (a *Alloc) Restarting() bool { return a.Turn.Open && a.Live() && a.Status != AllocUnknown }

// RollStatus is how a rolling restart stands.
type RollStatus string

// The statuses of a rolling restart.
const (
	RollRunning RollStatus = "running"
	RollWaiting RollStatus = "waiting" // for a deployment
	RollHalted  RollStatus = "halted"
)

// A Roll is the rolling restart of one group, while any of its allocations has a part in it.
type Roll struct {
	Group  string
	Status RollStatus
	// Waiting counts the allocations that keep their old files.
	Waiting    int
	Restarting []ID
	// Failed lists the allocations that halt it: those that were unhealthy after their turn, or their replacements.
	Failed []ID
	// Next lists the allocations whose turn has come.
	Next []ID `json:"-"`
}

// String describes the roll in a line.
func (r Roll) String() string {
	short := func(ids []ID) string {
		const named = 3
		var names []string
		for _, id := range ids[:min(len(ids), named)] {
			names = append(names, id.Short())
		}
		if len(ids) > named {
			names = append(names, fmt.Sprintf("and %d more", len(ids)-named))
		}
		return strings.Join(names, ", ")
	}
	switch {
	case r.Status == RollHalted:
		return fmt.Sprintf("%s has not been healthy with the changed templates; %d keep their old files until it is", short(r.Failed), r.Waiting)
	case r.Status == RollWaiting:
		return fmt.Sprintf("%d keep their old files until the deployment rests", r.Waiting)
	case len(r.Restarting) == 0:
		return fmt.Sprintf("%d wait for other allocations to start", r.Waiting)
	}
	return fmt.Sprintf("restarting %s; %d wait for their turn", short(r.Restarting), r.Waiting)
}
