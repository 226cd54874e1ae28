package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A jobView shows jobs as the flags of `job status` direct.
type jobView struct {
	view
	short, evals, allAllocs *bool
}

// A jobReport is what `job status -json` prints of each job.
type jobReport struct {
	Allocations      []*api.AllocationListStub
	Evaluations      []*api.Evaluation
	LatestDeployment *api.Deployment
	Summary          *api.JobSummary
}

func newJobView(c *remoteCall) jobView {
	c.verboseFlag()
	c.uiFlag("/ui/jobs")
	return jobView{
		view:      view{c, c.formatFlags()},
		short:     c.Flags.Bool("short", false, "Show only the main facts."),
		evals:     c.Flags.Bool("evals", false, "Show the job's evaluations too."),
		allAllocs: c.Flags.Bool("all-allocs", false, "Include the allocations of an earlier job with the same ID."),
	}
}

func jobStatus(c *remoteCall) func() error {
	v := newJobView(c)
	return func() error {
		if len(c.Args) == 0 {
			return v.list()
		}
		return v.show(c.Args[0])
	}
}

func (v jobView) list() error {
	switch jobs, _, err := v.api.Jobs().List(nil); {
	case err != nil:
		return err
	case v.format.Chosen():
		return v.printReports(jobs...)
	case len(jobs) == 0:
		v.Out.Linef("No running jobs")
	default:
		v.jobTable(v.Out, jobs)
	}
	return nil
}

func (v jobView) printReports(jobs ...*api.JobListStub) (err error) {
	reports := make([]jobReport, len(jobs))
	for i, job := range jobs {
		if reports[i], err = v.report(job); err != nil {
			return err
		}
	}
	return v.format.Print(v.Out, reports)
}

func (v jobView) report(job *api.JobListStub) (r jobReport, err error) {
	jobs, query := v.api.Jobs(), inNamespace(job.Namespace)
	if r.Summary, _, err = jobs.Summary(job.ID, query); err != nil {
		return r, err
	}
	if r.Allocations, _, err = jobs.Allocations(job.ID, *v.allAllocs, query); err != nil {
		return r, err
	}
	if r.Evaluations, _, err = jobs.Evaluations(job.ID, query); err != nil {
		return r, err
	}
	r.LatestDeployment, _, err = jobs.LatestDeployment(job.ID, query)
	return r, err
}

func (v jobView) show(prefix string) error {
	stub, err := v.findJob(prefix)
	if err != nil {
		return err
	}
	v.showPage(jobPage(stub.Namespace, stub.ID))
	if v.format.Chosen() {
		return v.printReports(stub)
	}
	job, err := v.wholeJob(stub)
	if err != nil {
		return err
	}
	v.Out.Fields(func(r *output.Record) {
		r.Add("ID", stub.ID)
		r.Add("Name", stub.Name)
		r.Add("Submit Date", output.Time(time.Unix(0, stub.SubmitTime)))
		r.Add("Type", stub.Type)
		r.Add("Priority", stub.Priority)
		r.Add("Datacenters", strings.Join(stub.Datacenters, ","))
		r.Add("Namespace", orZero(job.Namespace))
		r.Add("Node Pool", orZero(job.NodePool))
		r.Add("Status", jobState(stub))
		if stub.StatusDescription != "" {
			r.Add("Status Description", stub.StatusDescription)
		}
		r.Add("Periodic", stub.Periodic)
		r.Add("Parameterized", stub.ParameterizedJob)
		if token := orZero(job.DispatchIdempotencyToken); token != "" {
			r.Add("Idempotency Token", token)
		}
		if launchesPeriodically(job) {
			r.Add("Next Periodic Launch", output.NextLaunch(job, time.Now()))
		}
	})
	if *v.short {
		return nil
	}
	if job.IsPeriodic() || job.IsParameterized() {
		return v.children(stub)
	}
	report, err := v.report(stub)
	if err != nil {
		return err
	}
	v.summary(report.Summary.Summary)
	if *v.evals || v.verbose {
		v.evaluations(report.Evaluations)
	}
	v.placementFailure(report.Evaluations)
	v.reschedules(report)
	v.latestDeployment(report.LatestDeployment)
	if err := v.rollingRestarts(job); err != nil {
		return err
	}
	v.Out.Heading("Allocations")
	v.allocTable(v.Out, report.Allocations)
	return nil
}

func (v jobView) summary(groups map[string]api.TaskGroupSummary) {
	v.Out.Heading("Summary")
	output.Table(v.Out, output.Keys(groups), func(r *output.Record, name string) {
		group := groups[name]
		r.Add("Task Group", name)
		r.Add("Queued", group.Queued)
		r.Add("Starting", group.Starting)
		r.Add("Running", group.Running)
		r.Add("Failed", group.Failed)
		r.Add("Complete", group.Complete)
		r.Add("Lost", group.Lost)
		r.Add("Unknown", group.Unknown)
	})
}

func (v jobView) latestDeployment(deployment *api.Deployment) {
	if deployment == nil {
		return
	}
	v.Out.Heading("Latest Deployment")
	v.Out.Fields(func(r *output.Record) {
		r.Add("ID", v.id(deployment.ID))
		r.Add("Status", deployment.Status)
		r.Add("Description", deployment.StatusDescription)
	})
	deployedGroups(v.Out, deployment.TaskGroups)
}

func (v jobView) evaluations(evals []*api.Evaluation) {
	v.Out.Heading("Evaluations")
	output.Table(v.Out, evals, func(r *output.Record, eval *api.Evaluation) {
		r.Add("ID", v.id(eval.ID))
		r.Add("Priority", eval.Priority)
		r.Add("Triggered By", eval.TriggeredBy)
		r.Add("Status", eval.Status)
		r.Add("Placement Failures", placementFailures(eval))
	})
}

// placementFailure explains the latest failure, while the job still waits for room.
// The client sorts evaluations newest first.
func (v jobView) placementFailure(evals []*api.Evaluation) {
	blocked := slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	latest := slices.IndexFunc(evals, func(e *api.Evaluation) bool { return len(e.FailedTGAllocs) > 0 })
	if !blocked || latest < 0 {
		return
	}
	v.Out.Heading("Placement Failure")
	failures := evals[latest].FailedTGAllocs
	for i, group := range output.Keys(failures) {
		if i > 0 {
			v.Out.Linef("")
		}
		v.Out.Linef("Task Group %q:\n%s", group, output.Reasons(failures[group], ""))
	}
}

func (v jobView) reschedules(report jobReport) {
	pending := map[string]*api.Evaluation{}
	for _, eval := range report.Evaluations {
		if eval.Status == api.EvalStatusPending {
			pending[eval.ID] = eval
		}
	}
	next := map[string]*api.Evaluation{} // by group
	for _, alloc := range report.Allocations {
		eval, known := pending[alloc.FollowupEvalID], next[alloc.TaskGroup]
		if eval != nil && (known == nil || eval.WaitUntil.Before(known.WaitUntil)) {
			next[alloc.TaskGroup] = eval
		}
	}
	if len(next) == 0 {
		return
	}
	v.Out.Heading("Future Rescheduling Attempts")
	output.Table(v.Out, output.Keys(next), func(r *output.Record, group string) {
		r.Add("Task Group", group)
		r.Add("Eval ID", v.id(next[group].ID))
		r.Add("Eval Time", v.age(next[group].WaitUntil.UnixNano()))
	})
}
