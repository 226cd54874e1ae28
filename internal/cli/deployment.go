package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
)

func deploymentCommands() []command.Command {
	return []command.Command{
		{Name: "deployment", Summary: "Examine and steer the rollout of job versions"},
		{
			Name: "deployment fail", Args: "DEPLOYMENT", Define: remote(deploymentFail),
			Summary: "Give up on a deployment", Help: "A job with auto_revert goes back to its last stable version.",
		},
		{Name: "deployment list", Define: remote(deploymentList), Summary: "List deployments, newest first"},
		{Name: "deployment pause", Args: "DEPLOYMENT", Define: remote(deploymentPause), Summary: "Hold a deployment where it is"},
		{
			Name: "deployment promote", Args: "DEPLOYMENT", Define: remote(deploymentPromote),
			Summary: "Accept a deployment's canaries and update the rest",
		},
		{Name: "deployment resume", Args: "DEPLOYMENT", Define: remote(deploymentResume), Summary: "Let a paused deployment go on"},
		{Name: "deployment status", Args: "[DEPLOYMENT]", Define: remote(deploymentStatus), Summary: "Show or follow a deployment"},
		{
			Name: "deployment unblock", Args: "DEPLOYMENT", Define: remote(deploymentUnblock),
			Summary: "Release a multiregion deployment", Help: "It changes nothing, as muster has no multiregion jobs.",
		},
	}
}

func (c *remoteCall) findDeployment(prefix string) (*api.Deployment, error) {
	return finder[*api.Deployment]{
		noun: "deployment", uuid: true, list: c.api.Deployments().List, table: c.deploymentTable,
		id: func(deployment *api.Deployment) string { return deployment.ID },
	}.find(c, prefix)
}

// withDeployment runs an action on the deployment that the first argument names.
func (c *remoteCall) withDeployment(act func(*api.Deployment) error) func() error {
	return func() error {
		deployment, err := c.findDeployment(c.Args[0])
		if err != nil {
			return err
		}
		return act(deployment)
	}
}

func deploymentPause(c *remoteCall) func() error {
	c.verboseFlag()
	return c.withDeployment(func(d *api.Deployment) error {
		if _, _, err := c.api.Deployments().Pause(d.ID, true, writeIn(d.Namespace)); err != nil {
			return fmt.Errorf("pausing the deployment: %w", err)
		}
		c.Out.Linef("Deployment %q paused", d.ID)
		return nil
	})
}

func deploymentUnblock(c *remoteCall) func() error {
	c.followFlags()
	return c.withDeployment(func(d *api.Deployment) error {
		if _, _, err := c.api.Deployments().Unblock(d.ID, writeIn(d.Namespace)); err != nil {
			return fmt.Errorf("unblocking the deployment: %w", err)
		}
		c.Warn("this has no effect: only a multiregion job's deployment is ever blocked")
		c.Out.Linef("Deployment %q unblocked", d.ID)
		return nil
	})
}

func deploymentResume(c *remoteCall) func() error {
	follower := c.followFlags()
	return c.withDeployment(func(d *api.Deployment) error {
		response, _, err := c.api.Deployments().Pause(d.ID, false, writeIn(d.Namespace))
		if err != nil {
			return fmt.Errorf("resuming the deployment: %w", err)
		}
		c.Out.Linef("Deployment %q resumed", d.ID)
		return follower.follow(response.EvalID, "")
	})
}

func deploymentFail(c *remoteCall) func() error {
	follower := c.followFlags()
	return c.withDeployment(func(d *api.Deployment) error {
		response, _, err := c.api.Deployments().Fail(d.ID, writeIn(d.Namespace))
		if err != nil {
			return fmt.Errorf("failing the deployment: %w", err)
		}
		if version := response.RevertedJobVersion; version != nil {
			c.Out.Linef("Deployment %q failed. Auto-reverted to job version %d.", d.ID, *version)
		} else {
			c.Out.Linef("Deployment %q failed", d.ID)
		}
		return follower.follow(response.EvalID, "")
	})
}

func deploymentPromote(c *remoteCall) func() error { return c.withDeployment(c.promoteFlags()) }

// promoteFlags defines the flags of a promotion, and returns what carries it out.
func (c *remoteCall) promoteFlags() func(*api.Deployment) error {
	groups := c.Flags.List("group", "Promote only the group with this `name`. May be repeated.")
	follower := c.followFlags()
	return func(d *api.Deployment) (err error) {
		var response *api.DeploymentUpdateResponse
		if len(*groups) == 0 {
			response, _, err = c.api.Deployments().PromoteAll(d.ID, writeIn(d.Namespace))
		} else {
			response, _, err = c.api.Deployments().PromoteGroups(d.ID, *groups, writeIn(d.Namespace))
		}
		if err != nil {
			return fmt.Errorf("promoting deployment %q: %w", c.id(d.ID), err)
		}
		return follower.follow(response.EvalID, "")
	}
}
