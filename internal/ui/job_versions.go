package ui

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

type versionRow struct {
	*model.Job
	Submitted model.Instant
	Current   bool
	Oldest    bool
	Changes   []diffLine // since the one before
	Revert    *button
}

func readVersions(v *visit, j jobState) (rows []versionRow, _ error) {
	versions := slices.Collect(store.Versions(v.State, j.Key()))
	for i, version := range slices.Backward(versions) {
		row := versionRow{Job: version, Submitted: model.Instant(version.SubmitTime), Current: version.Version == j.Version, Oldest: i == 0}
		if i > 0 {
			row.Changes = diffLines(model.VersionDiff(&versions[i-1].JobSpec, &version.JobSpec))
		}
		if !row.Current && j.ParentID == "" {
			row.Revert = v.allowed(revertTo(j.Job, version))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// earlier returns the last version before a job's own that was meant to run and passes the test, or nil.
func (v *visit) earlier(job *model.Job, suits func(*model.Job) bool) (found *model.Job) {
	for version := range store.Versions(v.State, job.Key()) {
		if version.Version < job.Version && !version.Stop && suits(version) {
			found = version
		}
	}
	return found
}

// revertTo fails if the job has changed since the page was drawn.
func revertTo(job, version *model.Job) button {
	return button{
		Label: fmt.Sprint("Revert to version ", version.Version), Icon: "undo-2", Call: onJob("PUT", job.Key(), "/revert"),
		Body:    api.JobRevertRequest{JobID: job.ID, JobVersion: version.Version, EnforcePriorVersion: &job.Version},
		Confirm: fmt.Sprintf("This runs %s as it was at version %d, in place of version %d.", job.ID, version.Version, job.Version),
		Done:    fmt.Sprint("Reverted to version ", version.Version), Then: jobURL(job.Key()),
	}
}

// A definition is a job's text: its source if that was kept, unless the address asks for JSON.
type definition struct {
	model.Submission
	Earlier bool // the job has been scaled or stopped since
	Other   link // the other format, if there is one
}

// sourceOf looks back past the versions that scaling and stopping make, which have no source of their own.
func (v *visit) sourceOf(job *model.Job) *model.Submission {
	rewritten := func(line diffLine) bool {
		return line.IsField && !slices.Contains([]string{"Count", "Stop", "Enabled"}, line.Name)
	}
	for _, version := range slices.Backward(slices.Collect(store.Versions(v.State, job.Key()))) {
		if version.Version != job.Version && slices.ContainsFunc(diffLines(model.VersionDiff(&version.JobSpec, &job.JobSpec)), rewritten) {
			break
		}
		if source := store.Submissions.Get(v.State, model.VersionKey{JobKey: job.Key(), Version: version.Version}); source != nil && source.Source != "" {
			return source
		}
	}
	return nil
}

func readDefinition(v *visit, j jobState) (definition, error) {
	source := v.sourceOf(j.Job)
	kept := source != nil
	if kept && v.Query.Get("format") != "json" {
		return definition{*source, source.Version != j.Version, link{Label: "As the servers have it, in JSON", URL: v.with("format", "json")}}, nil
	}
	text, err := json.Marshal(&j.JobSpec, model.JSON, json.Deterministic(true), jsontext.WithIndent("  "))
	d := definition{Submission: model.Submission{Source: string(text), Format: "json"}}
	if kept {
		d.Other = link{Label: "As it was submitted", URL: v.with("format", "")}
	}
	return d, err
}
