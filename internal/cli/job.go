package cli

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func jobCommands() []command.Command {
	return []command.Command{
		{Name: "job", Summary: "Run, stop and examine jobs"},
		{Name: "job allocs", Args: "JOB", Define: remote(jobAllocs), Summary: "List a job's allocations"},
		{
			Name: "job init", Alias: "init", Args: "[FILE]", Define: jobInit,
			Summary: "Write an example job file", Help: "FILE is " + exampleName + " unless given.",
		},
		{Name: "job inspect", Alias: "inspect", Args: "[JOB]", Define: remote(jobInspect), Summary: "Print a job as the server holds it"},
		{
			Name: "job run", Alias: "run", Args: "FILE", Define: remote(jobRun),
			Summary: "Start or update a job",
			Help: "A FILE of - is standard input. The exit code is 0 if everything was placed, " +
				"2 if something was not, and 1 for any other failure.",
		},
		{Name: "job status", Args: "[JOB]", Define: remote(jobStatus), Summary: "List the jobs, or show one"},
		{Name: "job stop", Alias: "stop", Args: "JOB...", Define: remote(jobStop), Summary: "Stop jobs"},
		{
			Name: "job validate", Alias: "validate", Args: "FILE", Define: remote(jobValidate),
			Summary: "Check a job file", Help: "It needs no agent, but asks one too if it can.",
		},
	}
}

func (c *remoteCall) findJob(prefix string) (*api.JobListStub, error) {
	return finder[*api.JobListStub]{
		noun: "job", list: c.api.Jobs().List, table: c.jobTable,
		id: func(job *api.JobListStub) string { return job.ID },
	}.find(c, prefix)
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
	return func() error {
		job, err := c.findJob(c.Args[0])
		if err != nil {
			return err
		}
		allocs, _, err := c.api.Jobs().Allocations(job.ID, *all, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, allocs)
		}
		c.allocTable(c.Out, allocs)
		return nil
	}
}
