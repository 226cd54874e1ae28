package test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func (a *agent) countEvals(filter string) int {
	reply, _, err := a.API.Evaluations().Count(&api.QueryOptions{Filter: filter})
	must(a.t, err)
	return reply.Count
}

func TestForcedCollection(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	submit := func(id string, count int, change func(*api.Job)) {
		job := a.workJob(count, "true")
		job.ID = &id
		change(job)
		a.submitJob(job)
	}
	submit("finished", 1, func(*api.Job) {})
	submit("idle", 0, func(job *api.Job) { job.Type, job.TaskGroups[0].ReschedulePolicy = new("service"), nil })
	submit("parent", 1, func(job *api.Job) { job.ParameterizedJob = &api.ParameterizedJobConfig{} })
	submit("tagged", 1, func(job *api.Job) { job.VersionTag = &api.JobVersionTag{Name: "keep"} })
	child, _, err := a.API.Jobs().Dispatch("parent", nil, nil, "", nil)
	must(t, err)
	for _, id := range []string{"finished", "idle", "tagged", child.DispatchedJobID} {
		a.awaitJobStatus(id, "dead")
	}

	must(t, a.API.System().GarbageCollect())
	wantValue(t, []string{"idle", "parent", "tagged"}, a.jobIDs())
	allocs, _, err := a.API.Allocations().List(nil)
	must(t, err)
	wantValue(t, 1, len(allocs))
	wantValue(t, 0, a.countEvals(`JobID == "finished"`))

	wantValue(t, api.JobChildrenSummary{Dead: 1}, a.children("parent"))
	must(t, a.API.System().ReconcileSummaries())
	wantValue(t, api.JobChildrenSummary{}, a.children("parent"))
	summary, _, err := a.API.Jobs().Summary("tagged", nil)
	must(t, err)
	wantValue(t, api.TaskGroupSummary{Complete: 1}, summary.Summary["g"])
}

func TestCollectionFollowsTheSettings(t *testing.T) {
	t.Parallel()
	a := startAgent(t, fmt.Sprintf(serverOnly, "job_gc_interval = \"20ms\"\njob_gc_threshold = \"1ms\""))
	a.submitJob(a.workJob(0, "true"))
	awaitValue(t, nil, a.jobIDs)
	awaitValue(t, 0, func() int { return a.countEvals("") })
}

func TestDeleteEvaluations(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	evals := a.API.Evaluations()
	placed := a.submitJob(a.workJob(1, "exec sleep 600")).EvalID
	a.awaitJobStatus("work", "running")
	pause := func(on bool) {
		must(t, errorOf(a.API.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{PauseEvalBroker: on}, nil)))
	}
	pending := &api.EvalDeleteRequest{Filter: `Status == "pending"`}
	wantRefusal(t, "must be paused", errorOf(evals.DeleteOpts(pending, nil)))

	pause(true)
	var backlog []string
	for range 3 {
		id, _, err := a.API.Jobs().ForceEvaluate("work", nil)
		must(t, err)
		backlog = append(backlog, id)
	}
	wantRefusal(t, "not safe to delete", errorOf(evals.DeleteOpts(&api.EvalDeleteRequest{EvalIDs: []string{backlog[0], placed}}, nil)))
	wantValue(t, 3, a.countEvals(pending.Filter))
	must(t, errorOf(evals.DeleteOpts(&api.EvalDeleteRequest{EvalIDs: backlog[:1]}, nil)))
	reply, _, err := evals.DeleteOpts(&api.EvalDeleteRequest{Filter: `JobID == "work"`}, nil)
	must(t, err)
	wantValue(t, [2]int{2, 1}, [2]int{reply.Count, a.countEvals("")})

	pause(false)
	must(t, errorOf(a.API.Jobs().Deregister("work", false, nil)))
	awaitValue(t, 0, func() int { return a.countEvals(pending.Filter) })
}
