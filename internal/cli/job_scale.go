package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

func jobScale(c *remoteCall) func() error {
	request := api.ScalingRequest{Message: "scaled from the command line"}
	c.Flags.Uint64Var(&request.JobModifyIndex, "check-index", 0, "Scale only if the job was last modified at this `index`.")
	follower := c.followFlags()
	return c.withJob(func(job *api.JobListStub) error {
		last := c.Args[len(c.Args)-1]
		count, err := strconv.ParseUint(last, 10, 31)
		if err != nil {
			return fmt.Errorf("the count must be a whole number, 0 or more, not %q", last)
		}
		group := c.Args[1]
		if len(c.Args) == 2 {
			if group, err = c.onlyGroup(job); err != nil {
				return err
			}
		}
		request.Count, request.Target = new(int64(count)), map[string]string{"Job": job.ID, "Group": group}
		response, _, err := c.api.Jobs().ScaleWithRequest(job.ID, &request, writeIn(job.Namespace))
		if err != nil {
			return fmt.Errorf("scaling the job: %w", err)
		}
		c.relayWarnings(response.Warnings)
		return follower.follow(response.EvalID, "Job scale successful")
	})
}

func (c *remoteCall) onlyGroup(job *api.JobListStub) (string, error) {
	status, _, err := c.api.Jobs().ScaleStatus(job.ID, inNamespace(job.Namespace))
	if err != nil {
		return "", err
	}
	groups := output.Keys(status.TaskGroups)
	if len(groups) != 1 {
		return "", fmt.Errorf("name the group to scale, one of: %s", strings.Join(groups, ", "))
	}
	return groups[0], nil
}

func jobScalingEvents(c *remoteCall) func() error {
	type groupEvent struct {
		api.ScalingEvent
		group string
	}
	c.verboseFlag()
	return c.withJob(func(job *api.JobListStub) error {
		status, _, err := c.api.Jobs().ScaleStatus(job.ID, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		var events []groupEvent
		for _, group := range output.Keys(status.TaskGroups) {
			for _, event := range status.TaskGroups[group].Events {
				events = append(events, groupEvent{event, group})
			}
		}
		if len(events) == 0 {
			c.Out.Linef("No events found")
		}
		slices.SortStableFunc(events, func(a, b groupEvent) int { return cmp.Compare(b.Time, a.Time) })
		output.Table(c.Out, events, func(r *output.Record, event groupEvent) {
			count := "" // an event may be a mere remark
			if event.Count != nil {
				count = fmt.Sprint(*event.Count)
			}
			r.Add("Task Group", event.group)
			r.Add("Count", count)
			r.Add("PrevCount", event.PreviousCount)
			if c.verbose {
				r.Add("Error", event.Error)
				r.Add("Message", event.Message)
				r.Add("Eval ID", orZero(event.EvalID))
			}
			r.Add("Date", output.Time(time.Unix(0, int64(event.Time))))
		})
		return nil
	})
}
