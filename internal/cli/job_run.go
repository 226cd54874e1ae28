package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/jobspec"
)

// A wrappedJob is the form in which the API takes a job.
type wrappedJob struct{ Job *jobspec.Job }

func jobRun(c *remoteCall) func() error {
	var options api.JobRegisterRequest
	files := jobFileFlags(c.Call)
	printOnly := c.Flags.Bool("output", false, "Print the job as JSON instead of submitting it.")
	c.Flags.Uint64Var(&options.JobModifyIndex, "check-index", 0, "Submit only if the job was last modified at this `index`; 0 means that it is new.")
	c.Flags.IntVar(&options.EvalPriority, "eval-priority", 0, "The evaluation's `priority`, by default the job's.")
	c.Flags.BoolVar(&options.PreserveCounts, "preserve-counts", false, "Keep the counts that the job's groups have now.")
	c.Flags.BoolVar(&options.PreserveResources, "preserve-resources", false, "Keep the resources that the job's tasks have now.")
	c.Flags.Ignore("policy-override", noSentinel)
	c.uiFlag("/ui/jobs")
	follower := c.followFlags()
	return func() error {
		parsed, err := files.parse(c.Args[0])
		if err != nil {
			return err
		}
		if *printOnly {
			return c.Out.JSON(wrappedJob{parsed.Job})
		}
		if err := c.prepare(parsed); err != nil {
			return err
		}
		options.EnforceIndex, options.Submission = c.Flags.Given("check-index"), parsed.Submission
		response, err := jobapi.Register(c.api, parsed.Job, options, nil)
		if err != nil {
			return fmt.Errorf("submitting the job: %w", err)
		}
		c.relayWarnings(response.Warnings)
		c.showPage(jobPage(cmp.Or(orZero(parsed.Job.Namespace), c.config.Namespace, api.DefaultNamespace), orZero(parsed.Job.ID)))
		if err := follower.follow(response.EvalID, "Job registration successful"); err != nil {
			return err
		}
		if job := parsed.Job.Nomad(); launchesPeriodically(job) {
			c.Out.Linef("Approximate next launch time: %s", output.NextLaunch(job, time.Now()))
		}
		return nil
	}
}

// prepare checks a job and aims the client at it. The server checks too, and repeats
// the warnings, but knows no lines.
func (c *remoteCall) prepare(parsed *jobspec.Parsed) error {
	c.aimAt(parsed.Job)
	_, err := parsed.Check()
	return err
}

func (c *remoteCall) relayWarnings(warnings string) {
	if warnings != "" {
		c.Warn(strings.TrimSpace(warnings))
	}
}

// aimAt lets a job's own region and namespace win over the flags, as in Nomad.
func (c *remoteCall) aimAt(job *jobspec.Job) {
	if region := orZero(job.Region); region != "" {
		c.api.SetRegion(region)
	}
	if namespace := orZero(job.Namespace); namespace != "" {
		c.api.SetNamespace(namespace)
	}
}

func jobValidate(c *remoteCall) func() error {
	files := jobFileFlags(c.Call)
	return func() error {
		parsed, err := files.parse(c.Args[0])
		if err != nil {
			return err
		}
		warnings, err := parsed.Check()
		c.Warn(warnings...)
		if err != nil {
			return err
		}
		c.aimAt(parsed.Job)
		switch response, err := jobapi.Validate(c.api, parsed.Job); {
		case command.Unreachable(err):
			c.Err.Linef("No agent answered, so the job was not checked against a cluster.")
		case err != nil && strings.Contains(err.Error(), "No path to region"): // as in CI, whose agent is not the job's
			c.Err.Linef("The agent does not know the job's region, so the job was not checked against a cluster.")
		case err != nil:
			return fmt.Errorf("asking the agent: %w", err)
		case response.Error != "":
			return errors.New(response.Error)
		}
		c.Out.Styledf(output.Green, "Job validation successful")
		return nil
	}
}
