package model

import (
	"cmp"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:tuple JobKey
//msgp:ignore VersionKey

// A JobKey names a job.
type JobKey struct {
	Namespace string
	JobID     string
}

// Compare orders by namespace and then ID.
func (k JobKey) Compare(other JobKey) int {
	if k.Namespace != other.Namespace {
		return strings.Compare(k.Namespace, other.Namespace)
	}
	return strings.Compare(k.JobID, other.JobID)
}

// A VersionKey names one version of a job.
type VersionKey struct {
	JobKey
	Version uint64
}

// Compare orders by job and then version.
func (k VersionKey) Compare(other VersionKey) int {
	return cmp.Or(k.JobKey.Compare(other.JobKey), cmp.Compare(k.Version, other.Version))
}

// A JobVersion is a spec as it was registered. It never changes, and the job's
// history and all its allocations share the one copy.
type JobVersion struct {
	JobSpec
	Version        uint64
	SubmitTime     int64
	JobModifyIndex uint64 // where the log registered it, so unique even across a purge
}

// JobStatus sums up a job's allocations and evaluations.
type JobStatus string

// The job statuses.
const (
	JobPending JobStatus = "pending"
	JobRunning JobStatus = "running"
	JobDead    JobStatus = "dead"
)

// A Job is a version and what has become of it.
type Job struct {
	*JobVersion `msg:"-"`
	Status      JobStatus
	Stable      bool        `msg:",omitempty"` // a deployment of it has succeeded
	VersionTag  *VersionTag `msg:",omitempty"`
	DeadSince   Instant     `msg:",omitempty" json:"-"`
	Stamp
}

// A VersionTag names a version, and keeps it and its job from being forgotten.
type VersionTag struct {
	Name        string
	Description string
	TaggedTime  int64
}

// Validate refuses a tag that is empty or too long.
func (t *VersionTag) Validate() error {
	const maxName, maxDescription = 512, 16 << 10
	if t.Name == "" || len(t.Name) > maxName || len(t.Description) > maxDescription {
		return Invalidf("a version tag needs a name of 1 to %d bytes, and a description of at most %d", maxName, maxDescription)
	}
	return nil
}

// DefaultTrackedVersions is how many versions of a job are kept unless a setting says otherwise.
const DefaultTrackedVersions = 6

// Retention is how many versions of each job are kept.
type Retention struct {
	Versions int
	Stamp
}

// Owns reports whether an allocation under the job's name is its own, rather than
// left by a purged job of the same name.
func (j *Job) Owns(alloc *Alloc) bool { return alloc.Job.JobModifyIndex >= j.CreateIndex }

// A Submission is the source that a version was made from.
type Submission struct {
	Namespace      string
	JobID          string
	Version        uint64
	JobModifyIndex uint64
	Source         string
	Format         string
	VariableFlags  map[string]string
	Variables      string
	Stamp          `json:"-"`
}

// Size is the bytes of the source and its variables.
func (s *Submission) Size() int {
	size := len(s.Source) + len(s.Variables)
	for name, value := range s.VariableFlags {
		size += len(name) + len(value)
	}
	return size
}

// A JobSummary counts a job's allocations by group and status.
type JobSummary struct {
	JobKey
	Groups   []GroupSummary
	Children ChildSummary
	// LatestChild is the ID of the child that was made last.
	LatestChild string `msg:",omitempty"`
	Stamp
}

// A ChildSummary counts a parent's children. Dead includes those that have been removed.
type ChildSummary struct{ Pending, Running, Dead int }

// Count returns the counter of children that have the status.
func (c *ChildSummary) Count(status JobStatus) *int {
	switch status {
	case JobPending:
		return &c.Pending
	case JobRunning:
		return &c.Running
	}
	return &c.Dead
}

// A GroupSummary counts one group. The counts of ended allocations only ever rise.
type GroupSummary struct {
	Name     string `json:"-"`
	Queued   int
	Starting int
	Running  int
	Complete int
	Failed   int
	Lost     int
	Unknown  int
}

// Count returns the counter of allocations that have the status.
func (g *GroupSummary) Count(status ClientStatus) *int {
	return [...]*int{
		AllocPending: &g.Starting, AllocRunning: &g.Running, AllocUnknown: &g.Unknown,
		AllocComplete: &g.Complete, AllocFailed: &g.Failed, AllocLost: &g.Lost,
	}[status]
}
