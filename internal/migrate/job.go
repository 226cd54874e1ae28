package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
)

// A job is one that either end has.
type job struct {
	end *reader
	key model.JobKey
	jobState
	definition json.RawMessage // as it would run in muster; see portable
}

// jobState is what a cluster has made of a job.
type jobState struct {
	Type                       model.JobType
	Status                     model.JobStatus
	Stop                       bool
	Version, JobModifyIndex    uint64
	VersionTag                 *api.JobVersionTag
	Periodic, ParameterizedJob *struct{}
}

// runsOnce reports whether starting the job again would repeat its work.
func (s jobState) runsOnce() bool {
	return s.Type.Finite() && s.Periodic == nil && s.ParameterizedJob == nil
}

func (s jobState) finished() bool { return s.runsOnce() && s.Status == model.JobDead && !s.Stop }

func jobPath(key model.JobKey, rest string) string {
	return "/v1/job/" + url.PathEscape(key.JobID) + rest + inNamespace(key.Namespace)
}

func jobName(key model.JobKey) string { return key.Namespace + "/" + key.JobID }

type jobStub struct {
	ID, ParentID, Namespace string
	Status                  model.JobStatus
	Stop                    bool
}

func (s jobStub) key() model.JobKey { return model.JobKey{Namespace: s.Namespace, JobID: s.ID} }

func listJobs(ctx context.Context, from *reader) ([]*object, error) {
	rows, err := listAll[jobStub](ctx, from, "/v1/jobs?namespace=*")
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row jobStub) bool { return row.ParentID != "" }) // a launch or a dispatch ends where it began
	return inFull(ctx, rows, func(row jobStub) string { return jobName(row.key()) }, func(ctx context.Context, row jobStub, o *object) error {
		j, err := readJob(ctx, from, row.key())
		if err != nil {
			o.inUse = "the destination has a job of that name that cannot be read"
			return err
		}
		if _, waits := j.waiting(); !waits {
			o.inUse = "the job has been started at the destination, or was made there, and a copy never touches such a job"
		}
		o.index, o.write = j.JobModifyIndex, j.copyTo
		o.digest, o.notes, err = compile(j.definition)
		return err
	})
}

func readJob(ctx context.Context, from *reader, key model.JobKey) (*job, error) {
	j := &job{end: from, key: key}
	text, err := get[json.RawMessage](ctx, from, jobPath(key, ""))
	if err == nil {
		err = json.Unmarshal(text, &j.jobState)
	}
	if err != nil {
		return nil, err
	}
	definition, err := portable(text)
	if err == nil && j.Stop {
		err = j.restoreScaling(ctx, definition)
	}
	if err == nil {
		j.definition, err = json.Marshal(definition)
	}
	return j, err
}

// portable decodes a job without its state, and without what Nomad's servers have added for Nomad's own clients.
func portable(text json.RawMessage) (*jobspec.Job, error) {
	j := new(jobspec.Job)
	if err := json.Unmarshal(text, j); err != nil {
		return nil, err
	}
	j.Region, j.Stop, j.Stable, j.Status, j.StatusDescription, j.VersionTag = nil, nil, nil, nil, nil, nil
	j.Version, j.SubmitTime, j.CreateIndex, j.ModifyIndex, j.JobModifyIndex, j.NomadTokenID = nil, nil, nil, nil, nil, nil
	for _, group := range j.TaskGroups {
		// Every node of muster's has the signals and the secret providers, and none has an attribute to say so.
		group.Constraints = slices.DeleteFunc(group.Constraints, func(c *api.Constraint) bool {
			return c.LTarget == "${attr.os.signals}" || strings.HasPrefix(c.LTarget, "${attr.plugins.secrets.")
		})
		group.Tasks = slices.DeleteFunc(group.Tasks, func(task *api.Task) bool { return isEnvoy(task, group.Services) })
		forgetPolicy(group.Scaling)
		for _, task := range group.Tasks {
			for _, policy := range task.ScalingPolicies {
				forgetPolicy(policy)
			}
		}
	}
	return j, nil
}

func forgetPolicy(policy *api.ScalingPolicy) {
	if policy != nil {
		policy.ID, policy.CreateIndex, policy.ModifyIndex = "", 0, 0
	}
}

// isEnvoy reports whether Nomad made the task for a sidecar_service. In muster the agent is the proxy.
func isEnvoy(task *api.Task, services []*api.Service) bool {
	return slices.ContainsFunc(services, func(s *api.Service) bool {
		return model.HasSidecar(s) && task.Kind == "connect-proxy:"+s.Name &&
			(task.Name == "connect-proxy-"+s.Name || s.Connect.SidecarTask != nil && task.Name == s.Connect.SidecarTask.Name)
	})
}

// compile judges a job as a server would, and digests the result.
func compile(definition json.RawMessage) (digest string, warnings []string, _ error) {
	j := new(jobspec.Job)
	if err := json.Unmarshal(definition, j); err != nil {
		return "", nil, err
	}
	spec, warnings, err := jobspec.Compile(j)
	if err != nil {
		return "", warnings, err
	}
	return digestOf(spec), warnings, nil
}

// A version is one of a job's history.
type version struct {
	jobState
	definition *jobspec.Job
}

// versions has the newest first.
func (j *job) versions(ctx context.Context) ([]version, error) {
	history, err := get[struct{ Versions []json.RawMessage }](ctx, j.end, jobPath(j.key, "/versions"))
	versions := make([]version, len(history.Versions))
	for i, text := range history.Versions {
		if err == nil {
			err = json.Unmarshal(text, &versions[i].jobState)
		}
		if err == nil {
			versions[i].definition, err = portable(text)
		}
	}
	return versions, err
}

// restoreScaling switches on again the policies that "job stop" has switched off.
func (j *job) restoreScaling(ctx context.Context, definition *jobspec.Job) error {
	if !slices.ContainsFunc(definition.Nomad().TaskGroups, func(group *api.TaskGroup) bool { return group.Scaling != nil }) {
		return nil
	}
	versions, err := j.versions(ctx)
	ran := slices.IndexFunc(versions, func(v version) bool { return !v.Stop })
	if err != nil || ran < 0 {
		return err
	}
	definition.RestoreScaling(versions[ran].definition)
	return nil
}

// source returns the file that the job came from, or nil. Scaling or stopping makes a version that may have none,
// so it looks back through those that differ in nothing else.
func (j *job) source(ctx context.Context) (*api.JobSubmission, error) {
	read := func(version uint64) (*api.JobSubmission, error) {
		source, err := get[*api.JobSubmission](ctx, j.end, fmt.Sprint(jobPath(j.key, "/submission"), "&version=", version))
		if hasStatus(err, http.StatusNotFound) {
			return nil, nil
		}
		return source, err
	}
	source, err := read(j.Version)
	if source != nil || err != nil || j.Version == 0 {
		return source, err
	}
	versions, err := j.versions(ctx)
	versions = slices.DeleteFunc(versions, func(v version) bool { return v.Version > j.Version })
	for i := 1; i < len(versions) && source == nil && err == nil && versions[i].shape() == versions[0].shape(); i++ {
		source, err = read(versions[i].Version)
	}
	return source, err
}

func (v version) shape() string {
	for _, group := range v.definition.TaskGroups {
		group.Count, group.Scaling = nil, nil
	}
	return digestOf(v.definition)
}

// register submits the job, unless the destination's has moved on from the index. With a tag it is stopped.
func (j *job) register(ctx context.Context, to *destination, index uint64, tag *api.JobVersionTag) error {
	source, err := j.source(ctx)
	if err != nil {
		return err
	}
	definition := new(jobspec.Job)
	if err := json.Unmarshal(j.definition, definition); err != nil {
		return err
	}
	definition.Stop, definition.VersionTag = new(tag != nil), tag
	return to.put(ctx, "/v1/jobs"+inNamespace(j.key.Namespace), struct {
		api.JobRegisterRequest
		Job *jobspec.Job
	}{api.JobRegisterRequest{EnforceIndex: true, JobModifyIndex: index, Submission: source}, definition}, nil)
}
