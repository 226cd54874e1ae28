package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A drainer starts, stops or follows a drain as the flags of `node drain` direct.
type drainer struct {
	*remoteCall
	spec                                   api.DrainSpec
	meta                                   map[string]string
	message                                string
	force, patient, keepIneligible, detach bool
}

func nodeDrain(c *remoteCall) func() error {
	d := &drainer{remoteCall: c, meta: c.Flags.Pairs("meta", "Record `key=value` with the drain. May be repeated.")}
	enable := c.Flags.Bool("enable", false, "Start draining, or change the deadline of a drain.")
	disable := c.Flags.Bool("disable", false, "Stop draining.")
	monitor := c.Flags.Bool("monitor", false, "Follow the drain that is under way.")
	yes := c.Flags.Bool("yes", false, "Do not ask before acting on a node that was named by a prefix.")
	c.Flags.DurationVar(&d.spec.Deadline, "deadline", time.Hour, "Stop whatever is left after this `duration`, by default 1h.")
	c.Flags.BoolVar(&d.force, "force", false, "Stop everything at once.")
	c.Flags.BoolVar(&d.patient, "no-deadline", false, "Wait for allocations as long as they take.")
	c.Flags.BoolVar(&d.spec.IgnoreSystemJobs, "ignore-system", false, "Leave system jobs running, instead of stopping them last.")
	c.Flags.BoolVar(&d.keepIneligible, "keep-ineligible", false, "With -disable, still place nothing on the node.")
	c.Flags.BoolVar(&d.detach, "detach", false, "Do not follow the drain.")
	c.Flags.StringVar(&d.message, "m", "", "Record this `message` with the drain.")
	chosen := c.nodeOrSelf()
	return func() error {
		if trues(*enable, *disable, *monitor) != 1 {
			return errors.New("give one of -enable, -disable and -monitor")
		}
		if err := d.checkFlags(*enable, *disable); err != nil {
			return err
		}
		node, err := chosen()
		switch {
		case err != nil:
			return err
		case *monitor:
			return d.rejoin(node.ID)
		case len(c.Args) > 0 && c.Args[0] != node.ID && !*yes && !c.confirm(fmt.Sprintf("Change the drain of node %q (%s)?", node.ID, node.Name)):
			return fmt.Errorf("nothing was changed; give the whole ID %q, or -yes", node.ID)
		case *enable:
			return d.start(node.ID)
		}
		return d.cancel(node.ID)
	}
}

func trues(flags ...bool) int {
	return len(slices.DeleteFunc(flags, func(set bool) bool { return !set }))
}

func (d *drainer) checkFlags(enable, disable bool) error {
	deadlines := trues(d.Flags.Given("deadline"), d.force, d.patient)
	switch {
	case !enable && (deadlines > 0 || d.spec.IgnoreSystemJobs):
		return errors.New("-deadline, -force, -no-deadline and -ignore-system need -enable")
	case !enable && !disable && (d.detach || d.message != "" || len(d.meta) > 0):
		return errors.New("-detach, -m and -meta need -enable or -disable")
	case deadlines > 1:
		return errors.New("give only one of -deadline, -force and -no-deadline")
	case d.spec.Deadline <= 0:
		return errors.New("-deadline must be more than 0; or use -force or -no-deadline")
	}
	return nil
}

func (d *drainer) start(nodeID string) error {
	if d.force {
		d.spec.Deadline = -time.Second // the API takes any negative deadline as "now"
	} else if d.patient {
		d.spec.Deadline = 0
	}
	response, err := d.update(nodeID, "message", api.DrainOptions{DrainSpec: &d.spec})
	if err != nil {
		return err
	}
	if d.detach {
		d.Out.Linef("Node %q drain strategy set", nodeID)
		return nil
	}
	d.logf(output.Plain, "The drain goes on if you leave with Ctrl-C")
	d.logf(output.Plain, "Node %q drain strategy set", nodeID)
	return d.follow(nodeID, response.NodeModifyIndex, d.spec.IgnoreSystemJobs)
}

func (d *drainer) cancel(nodeID string) error {
	if _, err := d.update(nodeID, "cancel_message", api.DrainOptions{MarkEligible: !d.keepIneligible}); err != nil {
		return err
	}
	d.Out.Linef("Node %q drain strategy unset", nodeID)
	return nil
}

// update adds to the metadata of a drain that is under way, which the server would replace.
func (d *drainer) update(nodeID, messageKey string, options api.DrainOptions) (*api.NodeDrainUpdateResponse, error) {
	node, _, err := d.api.Nodes().Info(nodeID, nil)
	if err != nil {
		return nil, err
	}
	options.Meta = map[string]string{}
	if last := orZero(node.LastDrain); last.Status == api.DrainStatusDraining {
		maps.Copy(options.Meta, last.Meta)
	}
	maps.Copy(options.Meta, d.meta)
	if d.message != "" {
		options.Meta[messageKey] = d.message
	}
	response, err := d.api.Nodes().UpdateDrainOpts(nodeID, &options, nil)
	if err != nil {
		return nil, fmt.Errorf("changing the drain: %w", err)
	}
	return response, nil
}

func (d *drainer) rejoin(nodeID string) error {
	node, _, err := d.api.Nodes().Info(nodeID, nil)
	if err != nil {
		return err
	}
	if node.DrainStrategy == nil {
		d.Err.Linef("No drain strategy set")
		return nil
	}
	d.logf(output.Plain, "Monitoring node %q; the drain goes on if you leave with Ctrl-C", nodeID)
	return d.follow(nodeID, node.ModifyIndex, node.DrainStrategy.IgnoreSystemJobs)
}

// follow reports on a drain that the node shows from the given index on.
func (d *drainer) follow(nodeID string, index uint64, ignoreSystem bool) error {
	// Waiting for that very index would miss a drain that was over as soon as it began.
	for message := range d.api.Nodes().MonitorDrain(context.Background(), nodeID, max(index, 1)-1, ignoreSystem) {
		switch message.Level {
		case api.MonitorMsgLevelError:
			return errors.New(message.Message)
		case api.MonitorMsgLevelWarn:
			d.logf(output.Yellow, "%s", message)
		default:
			d.logf(output.Plain, "%s", message)
		}
	}
	return nil
}

func (c *remoteCall) logf(style output.Style, format string, args ...any) {
	c.Out.Styledf(style, "%s: %s", output.Time(time.Now()), fmt.Sprintf(format, args...))
}

// drainState is the Drain field of a node's status.
func drainState(node *api.Node) string {
	drain := node.DrainStrategy
	if drain == nil {
		return "false"
	}
	state := "true; " + output.Time(drain.ForceDeadline) + " deadline"
	if drain.Deadline < 0 {
		state = "true; force drain"
	} else if drain.Deadline == 0 {
		state = "true; no deadline"
	}
	if drain.IgnoreSystemJobs {
		state += "; ignoring system jobs"
	}
	return state
}

func nodeEligibility(c *remoteCall) func() error {
	enable := c.Flags.Bool("enable", false, "Let allocations be placed on the node.")
	disable := c.Flags.Bool("disable", false, "Place no more allocations on the node.")
	chosen := c.nodeOrSelf()
	return func() error {
		if *enable == *disable {
			return errors.New("give either -enable or -disable")
		}
		node, err := chosen()
		if err != nil {
			return err
		}
		if _, err := c.api.Nodes().ToggleEligibility(node.ID, *enable, nil); err != nil {
			return fmt.Errorf("changing the eligibility: %w", err)
		}
		state := api.NodeSchedulingIneligible
		if *enable {
			state = api.NodeSchedulingEligible
		}
		c.Out.Linef("Node %q scheduling eligibility set: %s for scheduling", node.ID, state)
		return nil
	}
}
