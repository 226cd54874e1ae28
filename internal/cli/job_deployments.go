package cli

import (
	"errors"
	"fmt"

	"github.com/hashicorp/nomad/api"
)

func jobDeployments(c *remoteCall) func() error {
	all := c.Flags.Bool("all", false, "Include those of an earlier job with the same ID.")
	latest := c.Flags.Bool("latest", false, "Show the latest in full, and no other.")
	format := c.formatFlags()
	c.verboseFlag()
	return c.withJob(func(job *api.JobListStub) error {
		if !*latest {
			deployments, _, err := c.api.Jobs().Deployments(job.ID, *all, inNamespace(job.Namespace))
			if err != nil {
				return err
			}
			return printAs(c, format, deployments, c.deploymentTable)
		}
		if *all {
			return errors.New("give either -all or -latest, not both")
		}
		deployment, _, err := c.api.Jobs().LatestDeployment(job.ID, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		return printAs(c, format, deployment, c.describeDeployment)
	})
}

func jobPromote(c *remoteCall) func() error {
	promote := c.promoteFlags()
	return c.withJob(func(job *api.JobListStub) error {
		deployment, _, err := c.api.Jobs().LatestDeployment(job.ID, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		if deployment == nil {
			return fmt.Errorf("job %q has no deployment to promote", job.ID)
		}
		return promote(deployment)
	})
}
