package model

//go:generate go tool msgp -io=false -tests=false

// A Placement is a new allocation of a job's current version.
type Placement struct {
	ID          ID
	NodeID      ID
	Group       string
	Index       uint32
	Ports       []Address   `msg:",omitempty"`
	Cores       []uint16    `msg:",omitempty"`
	CoreMHz     uint32      `msg:",omitempty"`
	Volumes     []VolumeUse `msg:",omitempty"`
	Score       Score
	Canary      bool         `msg:",omitempty"`
	Like        ID           `msg:",omitzero"` // if set, it has that allocation's version instead
	Evict       []ID         `msg:",omitempty"`
	Previous    ID           `msg:",omitzero"`
	Reschedules []Reschedule `msg:",omitempty"`
}

// A Stop ends an allocation.
type Stop struct {
	ID     ID
	Reason string
	Lost   bool `msg:",omitempty"` // its node is gone, and will never report the end
	// Replace says that it is to be placed anew, where others are no longer wanted.
	Replace bool `msg:",omitempty"`
}

// A Followup is an evaluation that waits until allocations may be replaced or given up.
type Followup struct {
	At     Instant
	Allocs []ID
}
