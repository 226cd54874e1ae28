// Package jobapi makes the calls that carry a whole job, where Nomad's client would drop muster's own fields.
package jobapi

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/model"
)

// Register submits a job. The request's own Job is not used.
func Register(client *api.Client, job *form.Job, request api.JobRegisterRequest, where *api.WriteOptions) (reply api.JobRegisterResponse, err error) {
	_, err = client.Raw().Write("/v1/jobs", struct {
		api.JobRegisterRequest
		Job *form.Job
	}{request, job}, &reply, where)
	return reply, err
}

// Planned is the answer to Plan.
type Planned struct {
	api.JobPlanResponse
	Holds []model.Hold
}

// Plan asks what submitting a job would do.
func Plan(client *api.Client, job *form.Job, diff bool) (*Planned, error) {
	var reply Planned
	_, err := client.Raw().Write(path(*job.ID)+"/plan", struct {
		Job  *form.Job
		Diff bool
	}{job, diff}, &reply, nil)
	return &reply, err
}

// Validate has a server check a job.
func Validate(client *api.Client, job *form.Job) (reply api.JobValidateResponse, err error) {
	_, err = client.Raw().Write("/v1/validate/job", struct{ Job *form.Job }{job}, &reply, nil)
	return reply, err
}

// Info returns a job's latest version.
func Info(client *api.Client, id string, where *api.QueryOptions) (job *form.Job, err error) {
	_, err = client.Raw().Query(path(id), &job, where)
	return job, err
}

// Versions returns a job's versions, newest first.
func Versions(client *api.Client, id string, options api.VersionsOptions, where *api.QueryOptions) ([]*form.Job, []*api.JobDiff, error) {
	query := url.Values{"diffs": {strconv.FormatBool(options.Diffs)}}
	if options.DiffTag != "" {
		query.Set("diff_tag", options.DiffTag)
	}
	if options.DiffVersion != nil {
		query.Set("diff_version", strconv.FormatUint(*options.DiffVersion, 10))
	}
	var reply struct {
		Versions []*form.Job
		Diffs    []*api.JobDiff
	}
	_, err := client.Raw().Query(path(id)+"/versions?"+query.Encode(), &reply, where)
	return reply.Versions, reply.Diffs, err
}

// Holds returns what a job waits for, other than a node with room.
func Holds(client *api.Client, id string, where *api.QueryOptions) (holds []model.Hold, meta *api.QueryMeta, err error) {
	meta, err = client.Raw().Query(path(id)+"/holds", &holds, where)
	return holds, meta, err
}

// A Stub is a job in a list.
type Stub struct {
	api.JobListStub
	Holds []model.Hold
}

// Children lists the jobs that a job has launched or dispatched.
func Children(client *api.Client, id, namespace string) (children []Stub, err error) {
	_, err = client.Raw().Query("/v1/jobs", &children, &api.QueryOptions{Namespace: namespace, Prefix: id + "/"})
	return slices.DeleteFunc(children, func(child Stub) bool { return child.ParentID != id }), err
}

func path(id string) string { return "/v1/job/" + url.PathEscape(id) }
