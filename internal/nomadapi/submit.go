package nomadapi

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) submitRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/jobs", Allow: whileOpen(anywhere(acl.RegisterJob)), Do: route.With(a.registerJob)},
		{Put: "/v1/job/{job}", Allow: whileOpen(anywhere(acl.RegisterJob)), Do: route.With(a.registerJob)},
		{Put: "/v1/validate/job", Allow: anywhere(acl.ReadJob), Do: route.With(a.validateJob)},
		{Put: "/v1/jobs/parse", At: route.Local, Allow: inNamespace(acl.ParseJob, acl.SubmitJob), Do: route.With(parseJob)},
	}
}

// A submitted job is the part that the requests which carry one have in common.
type submitted struct {
	Job               jsontext.Value
	Region, Namespace string

	tag *model.VersionTag // the job's, once it is compiled
}

// decode returns the job, and a warning for each field that means nothing to muster.
func (s *submitted) decode() (job *jobspec.Job, warnings []string, err error) {
	if len(s.Job) == 0 || s.Job.Kind() == 'n' {
		return nil, nil, model.Invalidf("Job must be specified")
	}
	err = json.Unmarshal(s.Job, &job, model.JSON, json.RejectUnknownMembers(true))
	if errors.Is(err, json.ErrUnknownName) { // the reader of job files names them all, but is slower
		var parsed *jobspec.Parsed
		if parsed, err = jobspec.Parse(jobspec.Source{File: jobspec.File{Name: "Job", Body: s.Job}, JSON: true}); err == nil {
			job, warnings = parsed.Job, parsed.Warnings
		}
	}
	if err != nil {
		return nil, nil, model.Invalidf("Failed to parse the job: %w", err)
	}
	return job, warnings, nil
}

// compile returns the job's spec, to a caller with the capability in its namespace. The query's namespace and region go before the job's own.
func (a *API) compile(r *route.Request, s *submitted, capability acl.Capability) (*model.JobSpec, []string, error) {
	job, warnings, err := s.decode()
	if err != nil {
		return nil, nil, err
	}
	job.Namespace = new(cmp.Or(r.Query.Get("namespace"), s.Namespace, text(job.Namespace), r.Namespace()))
	if region := cmp.Or(r.Query.Get("region"), s.Region, text(job.Region), "global"); region != r.Region() && region != "global" {
		return nil, nil, r.MoveTo(region)
	}
	if !grant(r).In(*job.Namespace, capability) {
		return nil, nil, errDenied
	}
	job.Region = new(r.Region())
	job.NodePool = new(cmp.Or(text(job.NodePool), store.Namespaces.Get(r.State(), *job.Namespace).DefaultPool()))
	if id := r.PathValue("job"); id != "" && id != text(job.ID) {
		return nil, nil, model.Invalidf("Job ID does not match name")
	}
	s.tag = (*model.VersionTag)(job.VersionTag)
	if job.Priority == nil || *job.Priority == 0 {
		job.Priority = new(a.Config.Server.JobDefaultPriority)
	}
	spec, more, err := jobspec.Compile(job)
	if err == nil {
		err = a.checkLimits(spec)
	}
	if err == nil && capability != acl.ReadJob {
		err = checkVolumes(grant(r), spec)
	}
	return spec, append(warnings, more...), err
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

type registerRequest struct {
	submitted
	Submission                        *model.Submission
	EnforceIndex                      bool
	JobModifyIndex                    uint64
	PreserveCounts, PreserveResources bool
	EvalPriority                      int
}

func (a *API) registerJob(r *route.Request, body *registerRequest) (jobReply, error) {
	spec, warnings, err := a.compile(r, &body.submitted, acl.RegisterJob)
	if err := cmp.Or(err, a.checkEvalPriority(body.EvalPriority)); err != nil {
		return jobReply{}, err
	}
	register := store.RegisterJob{
		Spec: *spec, Submission: body.Submission, Tag: body.tag, EvalPriority: body.EvalPriority,
		PreserveCounts: body.PreserveCounts, PreserveResources: body.PreserveResources,
	}
	if body.EnforceIndex {
		register.CheckIndex = &body.JobModifyIndex
	}
	if limit := a.Config.Server.JobMaxSourceSize; body.Submission != nil && body.Submission.Size() > limit {
		if register.Submission = nil; limit > 0 {
			warnings = append(warnings, fmt.Sprintf("the job's source is not kept: it exceeds the job_max_source_size of %d bytes", limit))
		}
	}
	index, err := r.Write(&register)
	reply := newJobReply(register.Outcome, index)
	reply.Warnings = bullets(append(warnings, idleSettings(r.State(), &register.Spec)...))
	return reply, err
}

func (a *API) validateJob(r *route.Request, body *submitted) (api.JobValidateResponse, error) {
	if len(body.Job) == 0 {
		return api.JobValidateResponse{}, model.Invalidf("Job must be specified")
	}
	spec, warnings, err := a.compile(r, body, acl.ReadJob)
	if errors.Is(err, model.ErrForbidden) {
		return api.JobValidateResponse{}, err
	}
	if err == nil { // a job may be checked before its namespace or pool is made
		if namespace := store.Namespaces.Get(r.State(), spec.Namespace); namespace != nil {
			err = namespace.Admit(spec)
		}
	}
	reply := api.JobValidateResponse{DriverConfigValidated: true, Warnings: bullets(warnings)}
	if err != nil {
		reply.Error, reply.ValidationErrors = err.Error(), jobspec.Problems(err)
	}
	return reply, nil
}

// parsers keeps job files, which can be costly up to their limits, from taking every processor.
var parsers = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

func parseJob(r *route.Request, body *api.JobsParseRequest) (*jobspec.Job, error) {
	if body.JobHCL == "" {
		return nil, model.Invalidf("Job spec is empty")
	}
	select {
	case parsers <- struct{}{}:
		defer func() { <-parsers }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	// With no Dir and no Env, the file can read nothing of this machine.
	source := jobspec.Source{File: jobspec.File{Name: "input.hcl", Body: []byte(body.JobHCL)}, Strict: true}
	if body.Variables != "" {
		source.VarFiles = []jobspec.File{{Name: "variables.hcl", Body: []byte(body.Variables)}}
	}
	parsed, err := jobspec.Parse(source)
	if err != nil {
		return nil, model.Invalidf("Failed to parse job: %w", err)
	}
	if body.Canonicalize {
		parsed.Job.Canonicalize()
	}
	return parsed.Job, nil
}
