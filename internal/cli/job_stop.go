package cli

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"
)

func jobStop(c *remoteCall) func() error {
	var options api.DeregisterOptions
	yes := c.Flags.Bool("yes", false, "Do not ask before stopping a job that was named by a prefix.")
	c.Flags.BoolVar(&options.Purge, "purge", false, "Forget the job too.")
	c.Flags.BoolVar(&options.NoShutdownDelay, "no-shutdown-delay", false, "Do not wait out shutdown_delay.")
	c.Flags.IntVar(&options.EvalPriority, "eval-priority", 0, "The evaluation's `priority`, by default the job's.")
	c.Flags.Refuse("global", "muster has no multi-region jobs")
	follower := c.followFlags()

	stop := func(job *api.JobListStub) (evalID string, err error) {
		evalID, _, err = c.api.Jobs().DeregisterOpts(job.ID, &options, writeIn(job.Namespace))
		if err != nil {
			return "", fmt.Errorf("stopping job %q: %w", job.ID, err)
		}
		return evalID, nil
	}
	return func() error {
		// All names are settled first, so that a typo in one stops nothing.
		var jobs []*api.JobListStub
		for _, prefix := range c.Args {
			job, err := c.findJob(prefix)
			if err != nil {
				return err
			}
			if job.ID != prefix && !*yes && !c.confirm(fmt.Sprintf("Stop job %q?", job.ID)) {
				return fmt.Errorf("nothing was stopped; give the whole ID %q, or -yes", job.ID)
			}
			jobs = append(jobs, job)
		}
		var outcome error
		for _, job := range jobs {
			evalID, err := stop(job)
			if err != nil {
				return err
			}
			outcome = cmp.Or(outcome, follower.followStop(evalID))
		}
		return outcome
	}
}
