package model

import "slices"

// A Predecessor is the allocation whose ephemeral disk a new one is to take over. It is zero if there is none.
type Predecessor struct {
	ID       ID
	NodeID   ID
	NodeName string
	Stopped  bool
	Lost     string // why its data cannot be had, if that is so
}

// Started reports whether any of the allocation's tasks is known to have run.
func (a *Alloc) Started() bool {
	return slices.ContainsFunc(a.Tasks, func(t TaskState) bool { return t.StartedAt != 0 })
}
