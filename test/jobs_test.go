package test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"
)

// workJob is batchJob in its submitted form.
func (a *agent) workJob(count int, script string) *api.Job {
	job, err := a.API.Jobs().ParseHCL(batchJob(count, script), false)
	must(a.t, err)
	return job
}

func (a *agent) submitJob(job *api.Job) *api.JobRegisterResponse {
	reply, _, err := a.API.Jobs().Register(job, nil)
	must(a.t, err)
	return reply
}

func (a *agent) readJob(id string) *api.Job {
	job, _, err := a.API.Jobs().Info(id, nil)
	must(a.t, err)
	return job
}

func (a *agent) awaitJobStatus(id, status string) {
	awaitValue(a.t, status, func() string { return *a.readJob(id).Status })
}

func (a *agent) jobIDs() (ids []string) {
	jobs, _, err := a.API.Jobs().List(nil)
	must(a.t, err)
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

// exchange makes a request that Nomad's client has no method for, and returns the reply's body and header.
func (a *agent) exchange(method, path, body string) (string, http.Header) {
	request, err := http.NewRequest(method, a.URL+path, strings.NewReader(body)) //nolint:noctx // the agent ends with the test
	must(a.t, err)
	reply, err := http.DefaultClient.Do(request)
	must(a.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(a.t, err)
	if reply.StatusCode != http.StatusOK {
		a.t.Fatalf("%s %s: %s: %s", method, path, reply.Status, text)
	}
	return string(text), reply.Header
}

func awaitValue[T any](t failer, want T, read func() T) {
	eventually(t, func() error {
		if diff := cmp.Diff(want, read()); diff != "" {
			return fmt.Errorf("-want +got:\n%s", diff)
		}
		return nil
	})
}

func wantValue[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantRefusal(t *testing.T, reason string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got the error %v, want %q", err, reason)
	}
}

// errorOf keeps the last of a client call's results.
func errorOf[A, B any](_ A, _ B, err error) error { return err }

func TestFiltersSeeAllOfAnAllocation(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	a.submitJob(a.workJob(1, "true"))
	a.awaitJobStatus("work", "dead")
	for filter, want := range map[string]int{
		`JobID == "work"`:                                  1,
		`JobID == "other"`:                                 0,
		`Job.Type == "batch"`:                              1,
		`"/Job/Type" == "batch"`:                           1,
		`TaskStates["t"].State == "dead"`:                  1,
		`AllocatedResources.Tasks.t.Memory.MemoryMB == 16`: 1,
		`Resources.MemoryMB == 16`:                         1,
		`TaskResources.t.MemoryMB == 16`:                   1,
		`SharedResources.DiskMB != 0`:                      1,
		`Metrics.NodePool == "default"`:                    1,
	} {
		allocs, _, err := a.API.Allocations().List(&api.QueryOptions{Filter: filter, Params: map[string]string{"task_states": "false"}})
		if must(t, err); len(allocs) != want {
			t.Errorf("%s: %d allocations, want %d", filter, len(allocs), want)
		}
	}
}
