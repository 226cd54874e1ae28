// Package events turns change sets into a stream that readers can follow and resume.
//
// An event is a type and a pointer to a stored row. Its keys and payload are made
// only when somebody reads it, so a flood of writes costs a few words for each.
package events

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// An Event says that a row was written. Its types are Nomad's.
type Event struct {
	Type string
	Row  Row
}

// A Row is a *model.Job, Eval, Alloc, Deployment, Node, NodePool, HostVolume, CatalogService or Leader, an ACL object, or a Purged job.
type Row interface {
	Indexes() (create, modify *uint64)
}

// Purged is a job as it was when it was deleted.
type Purged struct{ *model.Job }

// A Batch is the events of one entry of the log.
type Batch struct {
	Index  uint64
	Events []Event
}

// A Subject is what an event is about, in the terms that readers select by.
type Subject struct {
	Topic      string
	Key        string
	Namespace  string // empty for what belongs to none
	FilterKeys []string
}

// Subject describes the event's row.
func (e Event) Subject() Subject {
	switch row := e.Row.(type) {
	case *model.Job:
		return Subject{Topic: "Job", Key: row.ID, Namespace: row.Namespace}
	case Purged:
		return Event{Row: row.Job}.Subject()
	case *model.Eval:
		return Subject{"Evaluation", row.ID.String(), row.Namespace, []string{row.JobID, row.DeploymentID.String()}}
	case *model.Alloc:
		return Subject{"Allocation", row.ID.String(), row.Job.Namespace, []string{row.Job.ID, row.Deployment.String()}}
	case *model.Deployment:
		return Subject{"Deployment", row.ID.String(), row.Namespace, []string{row.JobID}}
	case *model.Node:
		return Subject{Topic: "Node", Key: row.ID.String()}
	case *model.CatalogService:
		return Subject{"Service", row.ID, row.Job.Namespace, []string{row.Job.JobID, row.Name}}
	case *model.NodePool:
		return Subject{Topic: "NodePool", Key: row.Name}
	case *model.HostVolume:
		return volumeSubject(row)
	case *model.Leader:
		return Subject{Topic: "Leader", Key: row.Name}
	}
	return aclSubject(e.Row)
}

// batchesOf returns a commit's events, by index.
func batchesOf(commit *table.Commit) []Batch {
	var batches []Batch
	collect(&batches, store.Leader.Changes(commit), leaderEvent)
	collect(&batches, store.Pools.Changes(commit), poolEvent)
	collect(&batches, store.Nodes.Changes(commit), nodeEvent)
	collect(&batches, store.Jobs.Changes(commit), jobEvent)
	collect(&batches, store.Deployments.Changes(commit), deploymentEvent)
	collect(&batches, store.Evals.Changes(commit), evalEvent)
	collect(&batches, store.Allocs.Changes(commit), allocEvent)
	collect(&batches, store.HostVolumes.Changes(commit), volumeEvent)
	collectACLs(&batches, commit)
	collect(&batches, store.CatalogServices.Changes(commit), serviceEvent)
	return batches
}

// collect adds an event for each change that is given a type.
func collect[R table.Row](batches *[]Batch, changes []table.Change[R], describe func(old, row R) Event) {
	for _, change := range changes {
		event := describe(change.Old, change.New)
		if event.Type == "" {
			continue
		}
		i, found := slices.BinarySearchFunc(*batches, change.Index, func(b Batch, index uint64) int { return cmp.Compare(b.Index, index) })
		if !found {
			*batches = slices.Insert(*batches, i, Batch{Index: change.Index})
		}
		batch := &(*batches)[i]
		// A row that a command wrote twice running, as it does a job's for its status, is shown once as it ended.
		if last := len(batch.Events) - 1; last >= 0 && batch.Events[last].Row == Row(change.Old) && event.Row == Row(change.New) {
			batch.Events[last].Row = event.Row
		} else {
			batch.Events = append(batch.Events, event)
		}
	}
}
