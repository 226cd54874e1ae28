package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
)

func jobDispatch(c *remoteCall) func() error {
	options := api.DispatchOptions{Meta: c.Flags.Pairs("meta", "Pass metadata to the job, as `key=value`. May be repeated.")}
	token := c.Flags.String("idempotency-token", "", "Dispatch nothing if the job already has a child with this `token`.")
	c.Flags.StringVar(&options.IdPrefixTemplate, "id-prefix-template", "", "Put this `text` in the child's ID.")
	c.Flags.IntVar(&options.Priority, "priority", 0, "The child's `priority`, by default the job's.")
	c.uiFlag("/ui/jobs")
	follower := c.followFlags()
	return func() error {
		job, err := c.findParent(c.Args[0])
		if err != nil {
			return err
		}
		if len(c.Args) > 1 {
			payload, err := input.Read(c.Call, c.Args[1])
			if err != nil {
				return err
			}
			options.Payload = payload.Body
		}
		options.JobID = job.ID
		response, _, err := c.api.Jobs().DispatchOpts(&options, &api.WriteOptions{Namespace: job.Namespace, IdempotencyToken: *token})
		if err != nil {
			return fmt.Errorf("dispatching the job: %w", err)
		}
		c.showPage(jobPage(job.Namespace, response.DispatchedJobID))
		c.Out.Fields(func(r *output.Record) {
			r.Add("Dispatched Job ID", response.DispatchedJobID)
			if response.EvalID != "" {
				r.Add("Evaluation ID", c.id(response.EvalID))
			}
		})
		if response.EvalID == "" || *follower.detach {
			return nil
		}
		c.Out.Linef("")
		return c.monitor(response.EvalID)
	}
}

func jobPeriodicForce(c *remoteCall) func() error {
	follower := c.followFlags()
	return func() error {
		job, err := c.findParent(c.Args[0])
		if err != nil {
			return err
		}
		evalID, _, err := c.api.Jobs().PeriodicForce(job.ID, writeIn(job.Namespace))
		if err != nil {
			return fmt.Errorf("launching the job: %w", err)
		}
		return follower.follow(evalID, "Force periodic successful")
	}
}

// findParent is findJob, except that a prefix fits only jobs that can have children:
// else it would fit those too, whose IDs start with their parent's.
func (c *remoteCall) findParent(prefix string) (*api.JobListStub, error) {
	return c.findJobAmong(prefix, func(job *api.JobListStub) bool { return job.ID == prefix || job.Periodic || job.ParameterizedJob })
}

// launchesPeriodically is false for a job that is parameterized too: its children do.
func launchesPeriodically(job *api.Job) bool { return job.IsPeriodic() && !job.IsParameterized() }

// children stands in for the allocations in the status of a periodic or parameterized job.
func (v jobView) children(stub *api.JobListStub, job *api.Job) error {
	summary, _, err := v.api.Jobs().Summary(stub.ID, inNamespace(stub.Namespace))
	if err != nil {
		return err
	}
	children, _, err := v.api.Jobs().List(&api.QueryOptions{Namespace: stub.Namespace, Prefix: stub.ID + "/"})
	if err != nil {
		return err
	}
	children = slices.DeleteFunc(children, func(child *api.JobListStub) bool { return child.ParentID != stub.ID })

	counted, listed, none := "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found"
	if job.IsParameterized() {
		counted, listed, none = "Parameterized Job Summary", "Dispatched Jobs", "No dispatched instances of parameterized job found"
		v.Out.Heading("Parameterized Job")
		v.Out.Fields(func(r *output.Record) {
			r.Add("Payload", job.ParameterizedJob.Payload)
			r.Add("Required Metadata", strings.Join(job.ParameterizedJob.MetaRequired, ", "))
			r.Add("Optional Metadata", strings.Join(job.ParameterizedJob.MetaOptional, ", "))
		})
	}
	v.Out.Heading("%s", counted)
	output.Row(v.Out, func(r *output.Record) {
		counts := orZero(summary.Children)
		r.Add("Pending", counts.Pending)
		r.Add("Running", counts.Running)
		r.Add("Dead", counts.Dead)
	})
	if len(children) == 0 {
		v.Out.Linef("\n%s", none)
		return nil
	}
	v.Out.Heading("%s", listed)
	output.Table(v.Out, children, func(r *output.Record, child *api.JobListStub) {
		r.Add("ID", child.ID)
		r.Add("Status", child.Status)
	})
	return nil
}
