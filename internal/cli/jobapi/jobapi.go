// Package jobapi makes the calls that carry a whole job, where Nomad's client would drop muster's own fields.
package jobapi

import (
	"net/url"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/form"
)

// Register submits a job. The request's own Job is not used.
func Register(client *api.Client, job *form.Job, request api.JobRegisterRequest, where *api.WriteOptions) (reply api.JobRegisterResponse, err error) {
	_, err = client.Raw().Write("/v1/jobs", struct {
		api.JobRegisterRequest
		Job *form.Job
	}{request, job}, &reply, where)
	return reply, err
}

// Plan asks what submitting a job would do.
func Plan(client *api.Client, job *form.Job, diff bool) (*api.JobPlanResponse, error) {
	var reply api.JobPlanResponse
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

func path(id string) string { return "/v1/job/" + url.PathEscape(id) }
