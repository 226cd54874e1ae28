package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func jobCommands() []command.Command {
	return []command.Command{
		{Name: "job", Summary: "Run, change, stop and examine jobs"},
		{
			Name: "job action", Alias: "action", Args: "ACTION", Define: remote(jobAction),
			Summary: "Run one of a task's actions", Help: "The group and the task may be left out if only one has the action.",
		},
		{Name: "job allocs", Args: "JOB", Define: remote(jobAllocs), Summary: "List a job's allocations"},
		{Name: "job deployments", Args: "JOB", Define: remote(jobDeployments), Summary: "List a job's deployments"},
		{
			Name: "job dispatch", Args: "JOB [FILE]", Define: remote(jobDispatch),
			Summary: "Run an instance of a parameterized job", Help: "FILE is its payload; - is standard input.",
		},
		{Name: "job eval", Args: "JOB", Define: remote(jobEval), Summary: "Have the scheduler look at a job again"},
		{Name: "job history", Args: "JOB", Define: remote(jobHistory), Summary: "List a job's versions, newest first"},
		{
			Name: "job init", Alias: "init", Args: "[FILE]", Define: jobInit,
			Summary: "Write an example job file", Help: "FILE is " + exampleName + " unless given.",
		},
		{Name: "job inspect", Alias: "inspect", Args: "[JOB]", Define: remote(jobInspect), Summary: "Print a job as the server holds it"},
		{Name: "job periodic", Summary: "Manage periodic jobs"},
		{
			Name: "job periodic force", Args: "JOB", Define: remote(jobPeriodicForce),
			Summary: "Launch a periodic job now", Help: "It does so in spite of prohibit_overlap.",
		},
		{
			Name: "job plan", Alias: "plan", Args: "FILE", Define: remote(jobPlan), Failure: planFailed,
			Summary: "Show what running a job would change",
			Help:    "The exit code is 0 if no allocation would be created or destroyed, 1 if one would, and 255 for an error.",
		},
		{Name: "job promote", Args: "JOB", Define: remote(jobPromote), Summary: "Accept a job's canaries and update the rest"},
		{
			Name: "job rebalance", Args: "JOB", Define: remote(jobRebalance),
			Summary: "Move a job's allocations to restore their spread", Help: rebalanceHelp,
		},
		{
			Name: "job restart", Args: "JOB", Define: remote(jobRestart),
			Summary: "Restart or replace a job's allocations, in batches",
			Help:    "A batch starts when the one before runs again; health checks and the update block play no part.",
		},
		{
			Name: "job revert", Args: "JOB VERSION", Define: remote(jobRevert),
			Summary: "Go back to an earlier version of a job", Help: "VERSION is a number or a tag.",
		},
		{
			Name: "job run", Alias: "run", Args: "FILE", Define: remote(jobRun),
			Summary: "Start or update a job",
			Help: "A FILE of - is standard input. It follows the job's deployment to its end. The exit code is 0 if everything " +
				"was placed, 2 if something was not, and 1 if the deployment did not succeed or for any other failure.",
		},
		{
			Name: "job scale", Args: "JOB [GROUP] COUNT", Define: remote(jobScale),
			Summary: "Change a group's count", Help: "GROUP may be left out if there is only one.",
		},
		{Name: "job scaling-events", Args: "JOB", Define: remote(jobScalingEvents), Summary: "List how a job was scaled, newest first"},
		{Name: "job start", Alias: "start", Args: "JOB", Define: remote(jobStart), Summary: "Start a job that was stopped"},
		{Name: "job status", Args: "[JOB]", Define: remote(jobStatus), Summary: "List the jobs, or show one"},
		{Name: "job stop", Alias: "stop", Args: "JOB...", Define: remote(jobStop), Summary: "Stop jobs"},
		{Name: "job tag", Summary: "Name a job's versions"},
		{
			Name: "job tag apply", Args: "JOB", Define: remote(jobTagApply),
			Summary: "Name a version", Help: "A version with a tag is kept for as long as it has it.",
		},
		{Name: "job tag unset", Args: "JOB", Define: remote(jobTagUnset), Summary: "Remove a version's name"},
		{
			Name: "job validate", Alias: "validate", Args: "FILE", Define: remote(jobValidate),
			Summary: "Check a job file", Help: "It needs no agent, but asks one too if it can.",
		},
		{
			Name: "job why", Args: "JOB", Define: remote(jobWhy),
			Summary: "Say what keeps a job from running, and what would mend it",
			Help:    "The exit code is 0 if nothing is amiss, and 2 if something is.",
		},
	}
}

func (c *remoteCall) findJob(prefix string) (*api.JobListStub, error) {
	return c.findJobAmong(prefix, func(*api.JobListStub) bool { return true })
}

func (c *remoteCall) findJobAmong(prefix string, fits func(*api.JobListStub) bool) (*api.JobListStub, error) {
	list := func(q *api.QueryOptions) ([]*api.JobListStub, *api.QueryMeta, error) {
		// A whole ID sorts first in its namespace, and its children may be legion.
		if q.Prefix != "" && c.config.Namespace != api.AllNamespacesNamespace {
			first, meta, err := c.api.Jobs().List(&api.QueryOptions{Prefix: prefix, PerPage: 1})
			if err != nil || len(first) == 0 || first[0].ID == prefix {
				return first, meta, err
			}
		}
		jobs, meta, err := c.api.Jobs().List(q)
		return slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return !fits(job) }), meta, err
	}
	job, err := finder[*api.JobListStub]{
		noun: "job", list: list, table: c.jobTable,
		id: func(job *api.JobListStub) string { return job.ID },
	}.find(c, prefix)
	if missing, ok := errors.AsType[noMatch](err); ok && prefix != "" {
		elsewhere, _, _ := c.api.Jobs().List(&api.QueryOptions{Namespace: api.AllNamespacesNamespace, Prefix: prefix, PerPage: 1})
		if len(elsewhere) > 0 && elsewhere[0].ID == prefix {
			missing.hint = fmt.Sprintf("; did you mean -namespace=%s?", elsewhere[0].Namespace)
			return nil, missing
		}
	}
	return job, err
}

// withJob runs an action on the job that the first argument names.
func (c *remoteCall) withJob(act func(*api.JobListStub) error) func() error {
	return func() error {
		job, err := c.findJob(c.Args[0])
		if err != nil {
			return err
		}
		return act(job)
	}
}

func (c *remoteCall) wholeJob(stub *api.JobListStub) (*api.Job, error) {
	job, _, err := c.api.Jobs().Info(stub.ID, inNamespace(stub.Namespace))
	return job, err
}

func (c *remoteCall) jobTable(p *output.Printer, jobs []*api.JobListStub) {
	output.Table(p, jobs, func(r *output.Record, job *api.JobListStub) {
		kind := job.Type
		if job.Periodic {
			kind += "/periodic"
		}
		if job.ParameterizedJob {
			kind += "/parameterized"
		}
		r.Add("ID", job.ID)
		if c.config.Namespace == api.AllNamespacesNamespace {
			r.Add("Namespace", job.Namespace)
		}
		r.Add("Type", kind)
		r.Add("Priority", job.Priority)
		r.Add("Status", jobState(job))
		r.Add("Submit Date", output.Time(time.Unix(0, job.SubmitTime)))
	})
}

func jobState(job *api.JobListStub) string {
	if job.Stop {
		return job.Status + " (stopped)"
	}
	return job.Status
}

func jobAllocs(c *remoteCall) func() error {
	all := c.Flags.Bool("all", false, "Include those of an earlier job with the same ID.")
	format := c.formatFlags()
	c.verboseFlag()
	return c.withJob(func(job *api.JobListStub) error {
		allocs, _, err := c.api.Jobs().Allocations(job.ID, *all, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		return printAs(c, format, allocs, c.allocTable)
	})
}

func jobEval(c *remoteCall) func() error {
	var options api.EvalOptions
	c.Flags.BoolVar(&options.ForceReschedule, "force-reschedule", false, "Replace failed allocations now, whatever their reschedule block says.")
	follower := c.followFlags()
	return c.withJob(func(job *api.JobListStub) error {
		evalID, _, err := c.api.Jobs().EvaluateWithOpts(job.ID, options, writeIn(job.Namespace))
		if err != nil {
			return fmt.Errorf("evaluating the job: %w", err)
		}
		if *follower.detach {
			c.Out.Linef("Created eval ID: %q", c.id(evalID))
			return nil
		}
		return c.monitor(evalID)
	})
}
