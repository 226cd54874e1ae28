package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/jobapi"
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
func (v jobView) children(stub *api.JobListStub) error {
	summary, _, err := v.api.Jobs().Summary(stub.ID, inNamespace(stub.Namespace))
	if err != nil {
		return err
	}
	children, err := jobapi.Children(v.api, stub.ID, stub.Namespace)
	if err != nil {
		return err
	}
	job, err := jobapi.Info(v.api, stub.ID, inNamespace(stub.Namespace))
	if err != nil {
		return err
	}

	counted, listed, none := "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found"
	if job.IsParameterized() {
		counted, listed, none = "Parameterized Job Summary", "Dispatched Jobs", "No dispatched instances of parameterized job found"
		v.Out.Heading("Parameterized Job")
		v.Out.Fields(func(r *output.Record) {
			r.Add("Payload", job.ParameterizedJob.Payload)
			r.Add("Required Metadata", strings.Join(job.ParameterizedJob.MetaRequired, ", "))
			r.Add("Optional Metadata", strings.Join(job.ParameterizedJob.MetaOptional, ", "))
			if limit := job.ParameterizedJob.MaxRunning; limit > 0 {
				r.Add("Max Running", limit)
			}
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
	slices.SortStableFunc(children, func(a, b jobapi.Stub) int { return placeInLine(a) - placeInLine(b) })
	queued := placeInLine(children[len(children)-1]) > 0
	output.Table(v.Out, children, func(r *output.Record, child jobapi.Stub) {
		r.Add("ID", child.ID)
		r.Add("Status", child.Status)
		if place := placeInLine(child); place > 0 {
			r.Add("Place in Line", place)
		} else if queued {
			r.Add("Place in Line", "-")
		}
	})
	return nil
}

// placeInLine is 0 for a job that is in none.
func placeInLine(job jobapi.Stub) int {
	if len(job.Holds) == 0 {
		return 0
	}
	return job.Holds[0].Place
}
