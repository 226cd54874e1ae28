package cli

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

func deploymentList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	c.verboseFlag()
	return func() error { return printPage(c, format, query, c.api.Deployments().List, c.deploymentTable) }
}

func deploymentStatus(c *remoteCall) func() error {
	monitor := c.Flags.Bool("monitor", false, "Follow the deployment to its end. The exit code is 1 unless it succeeds.")
	format := c.formatFlags()
	c.Flags.Duration("wait", 0, "")
	c.uiFlag("/ui/")
	c.verboseFlag()
	return func() error {
		if c.Flags.Given("wait") {
			c.Warn("-wait has no effect: each change is shown as it happens")
		}
		switch {
		case *monitor && format.Chosen():
			return errors.New("-monitor cannot be combined with -json or -t")
		case *monitor && len(c.Args) == 0:
			return errors.New("-monitor needs a deployment")
		case len(c.Args) == 0:
			return printPage(c, format, nil, c.api.Deployments().List, c.deploymentTable)
		case !*monitor:
			return view{c, format}.deployment(c.Args[0])
		}
		deployment, err := c.findDeployment(c.Args[0])
		if err != nil {
			return err
		}
		c.showPage(jobPage(deployment.Namespace, deployment.JobID))
		return c.monitorDeployment(deployment.ID, deployment.Namespace)
	}
}

func (v view) deployment(prefix string) error {
	deployment, err := v.findDeployment(prefix)
	if err != nil {
		return err
	}
	v.showPage(jobPage(deployment.Namespace, deployment.JobID) + "/deployments")
	return printAs(v.remoteCall, v.format, deployment, v.describeDeployment)
}

func (c *remoteCall) deploymentTable(p *output.Printer, deployments []*api.Deployment) {
	if len(deployments) == 0 {
		p.Linef("No deployments found")
	}
	output.Table(p, deployments, c.deploymentFacts)
}

func (c *remoteCall) deploymentFacts(r *output.Record, d *api.Deployment) {
	r.Add("ID", c.id(d.ID))
	r.Add("Job ID", d.JobID)
	r.Add("Job Version", d.JobVersion)
	r.Add("Status", d.Status)
	r.Add("Description", d.StatusDescription)
}

func (c *remoteCall) describeDeployment(p *output.Printer, d *api.Deployment) {
	if d == nil {
		p.Linef("No deployment found")
		return
	}
	p.Fields(func(r *output.Record) { c.deploymentFacts(r, d) })
	deployedGroups(p, d.TaskGroups)
}

// deployedGroups leaves out the columns that mean nothing for any of the groups.
func deployedGroups(p *output.Printer, groups map[string]*api.DeploymentState) {
	if len(groups) == 0 {
		return
	}
	var reverts, canaries, deadlines bool
	for _, group := range groups {
		reverts = reverts || group.AutoRevert
		canaries = canaries || group.DesiredCanaries > 0
		deadlines = deadlines || group.ProgressDeadline > 0
	}
	p.Heading("Deployed")
	output.Table(p, output.Keys(groups), func(r *output.Record, name string) {
		group := groups[name]
		r.Add("Task Group", name)
		if reverts {
			r.Add("Auto Revert", group.AutoRevert)
		}
		if group.DesiredCanaries > 0 {
			r.Add("Promoted", group.Promoted)
		} else if canaries {
			r.Add("Promoted", "N/A")
		}
		r.Add("Desired", group.DesiredTotal)
		if canaries {
			r.Add("Canaries", group.DesiredCanaries)
		}
		r.Add("Placed", group.PlacedAllocs)
		r.Add("Healthy", group.HealthyAllocs)
		r.Add("Unhealthy", group.UnhealthyAllocs)
		if deadlines {
			r.Add("Progress Deadline", output.Time(group.RequireProgressBy))
		}
	})
}
