package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func (a *agent) children(id string) api.JobChildrenSummary {
	summary, _, err := a.API.Jobs().Summary(id, nil)
	must(a.t, err)
	return *summary.Children
}

func TestDispatch(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable)
	jobs, out := a.API.Jobs(), filepath.Join(a.Dir, "out")
	job := a.workJob(1, "echo $NOMAD_JOB_PARENT_ID $NOMAD_META_a $NOMAD_META_b $(env | grep ^NOMAD_META_c=) >>"+out)
	job.Meta = map[string]string{"b": "default"}
	job.ParameterizedJob = &api.ParameterizedJobConfig{Payload: "required", MetaRequired: []string{"a"}, MetaOptional: []string{"b", "c"}}
	wantValue(t, "", a.submitJob(job).EvalID)
	wantValue(t, "running", *a.readJob("work").Status)

	meta, payload := map[string]string{"a": "given"}, []byte("data")
	for reason, options := range map[string]api.DispatchOptions{
		"required meta keys: [a]":        {Payload: payload},
		"unpermitted metadata keys: [z]": {Payload: payload, Meta: map[string]string{"a": "", "z": ""}},
		"not provided but required":      {Meta: meta},
		"exceeds maximum size":           {Meta: meta, Payload: make([]byte, 16<<10+1)},
		"priority must be":               {Meta: meta, Payload: payload, Priority: 101},
		"no space":                       {Meta: meta, Payload: payload, IdPrefixTemplate: "a b"},
	} {
		options.JobID = "work"
		wantRefusal(t, reason, errorOf(jobs.DispatchOpts(&options, nil)))
	}
	dispatch := func() *api.JobDispatchResponse {
		options := &api.DispatchOptions{JobID: "work", Meta: meta, Payload: payload, IdPrefixTemplate: "p", Priority: 70}
		reply, _, err := jobs.DispatchOpts(options, &api.WriteOptions{IdempotencyToken: "once"})
		must(t, err)
		return reply
	}
	id := dispatch().DispatchedJobID
	wantValue(t, true, regexp.MustCompile(`^work/dispatch-p-\d+-[0-9a-f]{8}$`).MatchString(id))
	awaitValue(t, api.JobChildrenSummary{Dead: 1}, func() api.JobChildrenSummary { return a.children("work") })
	child := a.readJob(id)
	wantValue(t, "work 70 data true", fmt.Sprintf("%s %d %s %t", *child.ParentID, *child.Priority, child.Payload, child.Dispatched))

	a.Kill()
	a.Start()
	jobs = a.API.Jobs()
	again := dispatch()
	wantValue(t, [2]string{id, ""}, [2]string{again.DispatchedJobID, again.EvalID})
	printed, err := os.ReadFile(out)
	must(t, err)
	wantValue(t, "work given default NOMAD_META_c=\n", string(printed))

	wantRefusal(t, "not a parameterized job", errorOf(jobs.Dispatch(id, meta, payload, "", nil)))
	wantRefusal(t, "can't evaluate parameterized job", errorOf(jobs.ForceEvaluate("work", nil)))
	wantRefusal(t, "parameterized job to being non-parameterized", errorOf(jobs.Register(a.workJob(1, "true"), nil)))
	must(t, errorOf(jobs.Deregister("work", false, nil)))
	wantValue(t, "dead", *a.readJob("work").Status)
	wantRefusal(t, "is stopped", errorOf(jobs.Dispatch("work", meta, payload, "", nil)))
}

func TestOnlyTheServerMakesAChild(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	jobs, job := a.API.Jobs(), a.workJob(1, "true")
	job.ParameterizedJob, job.Dispatched, job.ParentID = &api.ParameterizedJobConfig{}, true, new("other")
	wantValue(t, "", a.submitJob(job).EvalID)
	stored := a.readJob("work")
	wantValue(t, "false ", fmt.Sprint(stored.Dispatched, " ", *stored.ParentID))
	a.submitJob(stored)
	wantValue(t, 0, *a.readJob("work").Version)

	var reply api.JobDispatchResponse
	text, _ := a.exchange("POST", "/v1/job/work/dispatch/payload", "{not JSON")
	must(t, json.Unmarshal([]byte(text), &reply))
	child := a.readJob(reply.DispatchedJobID)
	wantValue(t, "{not JSON", string(child.Payload))
	wantRefusal(t, "can't be submitted with a payload", errorOf(jobs.Register(child, nil)))
	child.Payload = nil
	wantRefusal(t, "non-parameterized job to being parameterized", errorOf(jobs.Register(child, nil)))
	child.ParameterizedJob = nil
	wantRefusal(t, "'Dispatched' is read-only", errorOf(jobs.Register(child, nil)))

	must(t, errorOf(a.API.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{RejectJobRegistration: true}, nil)))
	wantRefusal(t, "disabled by the scheduler", errorOf(jobs.Dispatch("work", nil, nil, "", nil)))
	wantRefusal(t, "disabled by the scheduler", errorOf(jobs.Scale("work", "g", new(2), "", false, nil, nil)))
}

func TestPeriodic(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	jobs, job := a.API.Jobs(), a.workJob(1, "true")
	job.Periodic = &api.PeriodicConfig{SpecType: new("cron"), Specs: []string{"0 0 1 1 * 2099"}}
	job.ParameterizedJob = &api.ParameterizedJobConfig{}
	a.submitJob(job)
	wantRefusal(t, "can't force run", errorOf(jobs.PeriodicForce("work", nil)))

	// Each dispatch is a periodic job of its own.
	reply, _, err := jobs.Dispatch("work", nil, nil, "", nil)
	must(t, err)
	wantValue(t, "", reply.EvalID)
	evalID, _, err := jobs.PeriodicForce(reply.DispatchedJobID, nil)
	must(t, err)
	eval, _, err := a.API.Evaluations().Info(evalID, nil)
	must(t, err)
	wantValue(t, "periodic-job", eval.TriggeredBy)
	wantValue(t, true, strings.HasPrefix(eval.JobID, reply.DispatchedJobID+"/periodic-"))
	a.awaitJobStatus(eval.JobID, "dead")
	wantValue(t, api.JobChildrenSummary{Running: 1}, a.children("work"))

	job.ID, job.ParameterizedJob, job.Periodic.Specs = new("tick"), nil, []string{"* * * * * * *"}
	a.submitJob(job)
	awaitValue(t, true, func() bool { return a.children("tick").Dead >= 2 })
}

func TestJobStatuses(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	job := a.workJob(1, "true")
	job.ParameterizedJob = &api.ParameterizedJobConfig{}
	a.submitJob(job)
	reply, _, err := a.API.Jobs().Dispatch("work", nil, nil, "", nil)
	must(t, err)
	a.awaitJobStatus(reply.DispatchedJobID, "dead")
	list := func(query, body string) (string, string) {
		var statuses []struct {
			ID            string
			ChildStatuses []string
			Allocs        []struct{ ClientStatus string }
		}
		text, header := a.exchange("POST", "/v1/jobs/statuses?"+query, body)
		must(t, json.Unmarshal([]byte(text), &statuses))
		return fmt.Sprint(statuses), header.Get("X-Nomad-Nexttoken")
	}
	parent, child := "[{work [dead] []}]", "[{"+reply.DispatchedJobID+" [] [{complete}]}]"
	got, _ := list("", "")
	wantValue(t, parent, got)
	got, _ = list("", fmt.Sprintf(`{"Jobs": [{"ID": %q}]}`, reply.DispatchedJobID))
	wantValue(t, child, got)
	got, token := list("include_children=true&per_page=1", "")
	wantValue(t, child, got)
	got, _ = list("include_children=true&next_token="+token, "")
	wantValue(t, parent, got)
}
