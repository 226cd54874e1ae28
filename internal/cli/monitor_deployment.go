package cli

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// notDeployed is the exit code when a deployment fails or is cancelled.
const notDeployed = command.Exit(1)

// monitorDeployment follows a deployment to its end, and then the rollback that its
// failure set off, if any. A rollback that succeeds does not make up for the failure.
func (c *remoteCall) monitorDeployment(id, namespace string) error {
	c.stamped(milestone, "Monitoring deployment %q", c.id(id))
	deployment, err := c.awaitDeployment(id, namespace)
	if err != nil || deployment.Status == api.DeploymentStatusSuccessful {
		return err
	}
	// The description is the API's only sign of a rollback.
	if strings.Contains(deployment.StatusDescription, " - rolling back") {
		if _, err := watch.Scheduled(context.Background(), c.api, deployment.JobID, namespace); err != nil {
			return err
		}
		rollback, _, err := c.api.Jobs().LatestDeployment(deployment.JobID, inNamespace(namespace))
		if err != nil {
			return err
		}
		if rollback != nil && rollback.JobVersion == deployment.JobVersion+1 {
			c.Out.Linef("")
			if err := c.monitorDeployment(rollback.ID, namespace); err != nil {
				return err
			}
		}
	}
	return notDeployed
}

// stalled reports whether a deployment has placed nothing, and if so says how to
// follow it. Its deadline starts with its first allocation, so it might never end.
func (c *remoteCall) stalled(id, namespace string) (bool, error) {
	deployment, _, err := c.api.Deployments().Info(id, inNamespace(namespace))
	if err != nil {
		return false, err
	}
	for _, group := range deployment.TaskGroups {
		if group.PlacedAllocs > 0 {
			return false, nil
		}
	}
	c.Err.Linef("The deployment waits for room. To follow it: %s deployment status -monitor %s", c.Program, c.id(id))
	return true, nil
}

// awaitDeployment shows each change of a deployment until it has ended.
func (c *remoteCall) awaitDeployment(id, namespace string) (*api.Deployment, error) {
	type progress struct {
		*api.Deployment
		allocs []*api.AllocationListStub
	}
	query := func(q *api.QueryOptions) (p progress, meta *api.QueryMeta, err error) {
		q.Namespace = namespace
		if p.Deployment, meta, err = c.api.Deployments().Info(id, q); err == nil && c.verbose {
			p.allocs, _, err = c.api.Deployments().Allocations(id, inNamespace(namespace))
		}
		return p, meta, err
	}
	live, shown := c.Out.Live(), ""
	last, err := watch.Until(context.Background(), query, func(now progress) bool {
		body := func(p *output.Printer) {
			c.describeDeployment(p, now.Deployment)
			if len(now.allocs) > 0 {
				p.Heading("Allocations")
				c.allocTable(p, now.allocs)
			}
		}
		picture := func(p *output.Printer) {
			p.Linef("\n%s", output.Time(time.Now()))
			body(p)
		}
		if deploymentEnded(now.Deployment) {
			live.Finish(picture)
			return true
		}
		if text := output.Text(body); text != shown {
			live.Show(picture)
			shown = text
		}
		return false
	})
	return last.Deployment, err
}

func deploymentEnded(deployment *api.Deployment) bool {
	switch deployment.Status {
	case api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled:
		return true
	}
	return false
}
