// Package cgroup limits and measures a set of processes, on either version of Linux's control groups.
package cgroup

import "time"

// A Group is the path of a control group from the top of its hierarchies.
type Group string

// Limits are what a group may take. A zero is no limit.
type Limits struct {
	CPUShares uint64 // its weight when the processors are busy
	Cores     string // such as "0-2,5"
	// Memory is where it is killed, and Reservation what it keeps when the machine is short. Both are in bytes.
	Memory, Reservation int64
	Processes           int64 // threads count too
}

// Usage is what a group has taken.
type Usage struct {
	User, System, Throttled             time.Duration
	ThrottledPeriods                    uint64
	RSS, Cache, Swap, Memory, MaxMemory uint64 // in bytes
}
