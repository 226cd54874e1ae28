package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
)

// The exit codes of a plan, besides 0.
const (
	planChanges = command.Exit(1)
	planFailed  = command.Exit(255)
)

func jobPlan(c *remoteCall) func() error {
	files := jobFileFlags(c.Call)
	diff := c.Flags.Bool("diff", true, "Show how the job differs from the server's. On by default.")
	c.Flags.Ignore("policy-override", noSentinel)
	c.verboseFlag()
	return func() error {
		parsed, err := files.parse(c.Args[0])
		if err != nil {
			return err
		}
		if err := c.prepare(parsed); err != nil {
			return err
		}
		plan, err := jobapi.Plan(c.api, parsed.Job, *diff)
		if err != nil {
			return fmt.Errorf("planning the job: %w", err)
		}
		c.relayWarnings(plan.Warnings)
		if *diff && plan.Diff != nil {
			c.Out.Diff(plan.Diff, c.verbose)
			c.Out.Linef("")
		}
		dryRun(c.Out, plan)
		annotations := orZero(plan.Annotations)
		preemptions(c.Out, annotations.PreemptedAllocs)
		c.Out.Heading("Job Modify Index: %d", plan.JobModifyIndex)
		c.Out.Linef("To run this version, unless someone changes the job first:\n\n%s", c.runLine(files, plan.JobModifyIndex))

		for _, group := range annotations.DesiredTGUpdates {
			if group.Place+group.Stop+group.Migrate+group.DestructiveUpdate+group.Canary > 0 {
				return planChanges
			}
		}
		return nil
	}
}

func dryRun(p *output.Printer, plan *jobapi.Planned) {
	p.Styledf(output.Bold, "Scheduler dry-run:")
	for _, hold := range plan.Holds {
		p.Styledf(output.Yellow, "- If submitted now, it %s.", hold.Reason)
	}
	if len(plan.FailedTGAllocs) == 0 {
		p.Styledf(output.Green, "- All tasks successfully allocated.")
	} else {
		p.Styledf(output.Yellow, "- WARNING: Failed to place all allocations.")
	}
	for _, group := range output.Keys(plan.FailedTGAllocs) {
		p.Styledf(output.Yellow, "  %s", output.Shortfall(group, plan.FailedTGAllocs[group], "  "))
	}
	if launch := plan.NextPeriodicLaunch; !launch.IsZero() {
		p.Styledf(output.Green, "- If submitted now, next periodic launch would be at %s.", output.Upcoming(launch, time.Now()))
	}
}

// preemptions lists the allocations that would be evicted, or if they are many, their jobs.
func preemptions(p *output.Printer, allocs []*api.AllocationListStub) {
	const many = 10
	if len(allocs) == 0 {
		return
	}
	p.Heading("Preemptions:\n")
	if len(allocs) < many {
		output.Table(p, allocs, func(r *output.Record, alloc *api.AllocationListStub) {
			r.Add("Alloc ID", alloc.ID)
			r.Add("Job ID", alloc.JobID)
			r.Add("Task Group", alloc.TaskGroup)
		})
		return
	}
	byJob := map[string][]*api.AllocationListStub{}
	for _, alloc := range allocs {
		job := alloc.Namespace + "/" + alloc.JobID
		byJob[job] = append(byJob[job], alloc)
	}
	output.Table(p, output.Keys(byJob), func(r *output.Record, job string) {
		r.Add("Job ID", byJob[job][0].JobID)
		r.Add("Namespace", byJob[job][0].Namespace)
		r.Add("Job Type", byJob[job][0].JobType)
		r.Add("Preemptions", len(byJob[job]))
	})
}

// runLine is the command that submits what was planned, to where it was planned.
// It leaves out the token, which must not end up in a log.
func (c *remoteCall) runLine(files jobReader, index uint64) string {
	words := []string{c.Program, "job", "run", "-check-index", fmt.Sprint(index)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			words = append(words, "-"+flag+"="+shellWord(value))
		}
	}
	add("var", *files.vars...)
	add("var-file", *files.varFiles...)
	for _, flag := range []string{"json", "hcl2-strict", "vault-namespace", "address", "region", "namespace"} {
		if c.Flags.Given(flag) {
			add(flag, c.Flags.Lookup(flag).Value.String())
		}
	}
	return strings.Join(append(words, shellWord(c.Args[0])), " ")
}
