package model

// A Workload is the task that a verified identity stands for.
type Workload struct {
	Namespace string
	JobID     string // the parent's, for a child
	Group     string
	Task      string
	AllocID   ID
	NodeID    ID
	Expires   Instant // when the identity does, or 0
}
