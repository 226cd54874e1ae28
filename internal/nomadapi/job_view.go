package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A jobView adds the fields that Nomad's clients expect of every job.
type jobView struct {
	*model.Job
	StatusDescription string
	NomadTokenID      string
}

func newJobView(job *model.Job) jobView { return jobView{Job: job} }

// versionView shows the version that an allocation runs, which history may have dropped.
func versionView(s *store.Snapshot, version *model.JobVersion) jobView {
	job := model.Job{Status: model.JobDead, Stamp: model.Stamp{CreateIndex: version.JobModifyIndex, ModifyIndex: version.JobModifyIndex}}
	if current := store.Jobs.Get(s, version.Key()); current != nil && current.CreateIndex <= version.JobModifyIndex {
		job = *current
	}
	job.Stable, job.VersionTag = false, nil
	if kept := store.History.Get(s, model.VersionKey{JobKey: version.Key(), Version: version.Version}); kept != nil && kept.JobVersion == version {
		job.Stable, job.VersionTag = kept.Stable, kept.VersionTag
	}
	job.JobVersion = version
	return newJobView(&job)
}

type jobStub struct {
	ID, ParentID, Name, Namespace string
	Datacenters                   []string
	NodePool                      string
	Multiregion                   *api.Multiregion
	Type                          model.JobType
	Priority                      int
	Periodic, ParameterizedJob    bool
	Stop                          bool
	Status                        model.JobStatus
	StatusDescription             string
	JobSummary                    *summaryView
	JobModifyIndex                uint64
	SubmitTime                    int64
	Meta                          map[string]string `json:",omitempty"`
	Holds                         []model.Hold      `json:",omitempty"`
	model.Stamp
}

func newJobStub(s *store.Snapshot, job *model.Job, withMeta bool) jobStub {
	stub := jobStub{
		ID: job.ID, ParentID: job.ParentID, Name: job.Name, Namespace: job.Namespace,
		Datacenters: job.Datacenters, NodePool: job.NodePool, Multiregion: job.Multiregion,
		Type: job.Type, Priority: job.Priority, Periodic: job.Periodic != nil, ParameterizedJob: job.IsParameterized(),
		Stop: job.Stop, Status: job.Status, JobSummary: newSummaryView(store.Summaries.Get(s, job.Key())),
		JobModifyIndex: job.JobModifyIndex, SubmitTime: job.SubmitTime, Stamp: job.Stamp,
	}
	if withMeta {
		stub.Meta = job.Meta
	}
	return stub
}

type summaryView struct {
	model.JobKey
	Summary  map[string]model.GroupSummary
	Children model.ChildSummary
	model.Stamp
}

func newSummaryView(summary *model.JobSummary) *summaryView {
	view := &summaryView{JobKey: summary.JobKey, Summary: map[string]model.GroupSummary{}, Children: summary.Children, Stamp: summary.Stamp}
	for _, group := range summary.Groups {
		view.Summary[group.Name] = group
	}
	return view
}
