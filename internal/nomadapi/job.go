package nomadapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) jobRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/jobs", Allow: listing(acl.ListJobs), Do: jobList.Serve},
		{Get: "/v1/job/{job}", Allow: inNamespace(acl.ReadJob), Do: route.Read(readJob)},
		{Delete: "/v1/job/{job}", Allow: inNamespace(acl.DeregisterJob, acl.PurgeJob), Do: route.Do(a.stopJob)},
		{Get: "/v1/job/{job}/summary", Allow: inNamespace(acl.ReadJob), Do: route.Read(readSummary)},
		{Get: "/v1/job/{job}/allocations", Allow: inNamespace(acl.ReadJob), Do: allocsAmong(jobAllocs).Serve},
		{Get: "/v1/job/{job}/evaluations", Allow: inNamespace(acl.ReadJob), Do: jobEvals.Serve},
		{Put: "/v1/job/{job}/evaluate", Allow: inNamespace(acl.EvaluateJob), Do: route.With(evaluateJob)},
	}
}

var errNoJob = model.NotFoundf("job not found")

func jobKey(r *route.Request) model.JobKey {
	return model.JobKey{Namespace: r.Namespace(), JobID: r.PathValue("job")}
}

// jobNamed is jobKey for a request whose body may name the job too.
func jobNamed(r *route.Request, id string) (model.JobKey, error) {
	key := jobKey(r)
	if id != "" && id != key.JobID {
		return key, model.Invalidf("Job ID does not match: the body has %q and the path %q", id, key.JobID)
	}
	return key, nil
}

var jobsByKey = route.ByJob(store.Jobs, (*model.Job).Key)

var jobList = route.List[*model.Job, jobStub]{
	From: func(r *route.Request, s *store.Snapshot) (route.Rows[*model.Job], error) {
		store.Summaries.Watch(s, route.JobSpan(r).Within)
		return jobsByKey(r, s)
	},
	Keep: func(r *route.Request) func(*model.Job) bool {
		prefix, listed := r.Query.Get("prefix"), permitted(r, acl.ListJobs)
		return func(job *model.Job) bool { return strings.HasPrefix(job.ID, prefix) && listed(job.Namespace) }
	},
	View: func(r *route.Request, s *store.Snapshot) (func(*model.Job) jobStub, error) {
		withMeta, err := r.Bool("meta", false)
		standings := store.NewStandings(s.Unwatched())
		return func(job *model.Job) jobStub {
			stub := newJobStub(s, job, withMeta)
			stub.Holds = standings.Holds(job)
			stub.StatusDescription = describeHolds(stub.Holds)
			return stub
		}, err
	},
	Subject: route.Whole(func(s *store.Snapshot, job *model.Job) any {
		return struct {
			jobView
			JobSummary *summaryView
		}{newJobView(job), newSummaryView(store.Summaries.Get(s, job.Key()))}
	}),
}

func readJob(r *route.Request, s *store.Snapshot) (jobView, error) {
	job := store.Jobs.Get(s, jobKey(r))
	if job == nil {
		return jobView{}, errNoJob
	}
	view := newJobView(job)
	view.StatusDescription = describeHolds(store.Holds(s.Unwatched(), job))
	return view, nil
}

func readSummary(r *route.Request, s *store.Snapshot) (*summaryView, error) {
	summary := store.Summaries.Get(s, jobKey(r))
	if summary == nil {
		return nil, errNoJob
	}
	return newSummaryView(summary), nil
}

// jobAllocs leaves out those of a purged job of the same name, unless the request says `all`.
func jobAllocs(r *route.Request, s *store.Snapshot) ([]*model.Alloc, error) {
	allocs, job := store.AllocsByJob.List(s, jobKey(r)), store.Jobs.Get(s.Unwatched(), jobKey(r))
	if job != nil && !r.Flag("all") {
		allocs = slices.DeleteFunc(allocs, func(alloc *model.Alloc) bool { return !job.Owns(alloc) })
	}
	return allocs, nil
}

var jobEvals = route.List[*model.Eval, *model.Eval]{
	From: route.Among(func(r *route.Request, s *store.Snapshot) ([]*model.Eval, error) {
		return store.EvalsByJob.List(s, jobKey(r)), nil
	}, func(eval *model.Eval) string { return eval.ID.String() }),
	View: route.AsIs[*model.Eval],
}

// A jobReply answers a write to a job.
type jobReply struct {
	store.JobOutcome
	EvalCreateIndex uint64
	Warnings        string
	Index           uint64
	queryMeta
}

func newJobReply(outcome store.JobOutcome, index uint64) jobReply {
	reply := jobReply{JobOutcome: outcome, Index: index}
	if !outcome.EvalID.IsZero() {
		reply.EvalCreateIndex = index
	}
	return reply
}

func (a *API) stopJob(r *route.Request) (jobReply, error) {
	purge, errPurge := r.Bool("purge", false)
	priority, errPriority := r.Uint("eval_priority")
	if err := errors.Join(errPurge, errPriority, a.checkEvalPriority(int(priority))); err != nil {
		return jobReply{}, err
	}
	if purge && !grant(r).In(r.Namespace(), acl.PurgeJob) {
		return jobReply{}, errDenied
	}
	stop := store.StopJob{Job: jobKey(r), Purge: purge, EvalPriority: int(priority), NoShutdownDelay: r.Flag("no_shutdown_delay")}
	index, err := r.Write(&stop)
	return newJobReply(stop.Outcome, index), err
}

type evaluateRequest struct {
	EvalOptions struct{ ForceReschedule bool }
}

func evaluateJob(r *route.Request, body *evaluateRequest) (jobReply, error) {
	evaluate := store.EvaluateJob{Job: jobKey(r), ForceReschedule: body.EvalOptions.ForceReschedule}
	index, err := r.Write(&evaluate)
	return newJobReply(evaluate.Outcome, index), err
}
