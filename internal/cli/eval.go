package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func evalCommands() []command.Command {
	return []command.Command{
		{Name: "eval", Summary: "Examine the scheduler's evaluations"},
		{
			Name: "eval delete", Args: "[EVAL]", Define: remote(evalDelete),
			Summary: "Delete evaluations, to clear a backlog", Help: "Pause the scheduler first, with \"operator scheduler set-config -pause-eval-broker=true\".",
		},
		{Name: "eval list", Define: remote(evalList), Summary: "List evaluations, newest first"},
		{Name: "eval status", Args: "[EVAL]", Define: remote(evalStatus), Summary: "Show what an evaluation placed, and what it could not"},
	}
}

func (c *remoteCall) findEval(prefix string) (*api.Evaluation, error) {
	return finder[*api.Evaluation]{
		noun: "evaluation", uuid: true, list: c.api.Evaluations().List, table: c.evalTable,
		id: func(eval *api.Evaluation) string { return eval.ID },
	}.find(c, prefix)
}

func (c *remoteCall) evalTable(p *output.Printer, evals []*api.Evaluation) {
	if len(evals) == 0 {
		p.Linef("No evals found")
	}
	output.Table(p, evals, func(r *output.Record, eval *api.Evaluation) {
		r.Add("ID", c.id(eval.ID))
		r.Add("Priority", eval.Priority)
		r.Add("Triggered By", eval.TriggeredBy)
		r.Add("Job ID", eval.JobID)
		r.Add("Namespace", eval.Namespace)
		r.Add("Node ID", c.id(eval.NodeID))
		r.Add("Status", eval.Status)
		r.Add("Placement Failures", placementFailures(eval))
	})
}

func placementFailures(eval *api.Evaluation) string {
	if eval.Status == api.EvalStatusBlocked {
		return "N/A - In Progress"
	}
	return fmt.Sprint(len(eval.FailedTGAllocs) > 0)
}

func evalList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	c.paramFlag(query, "job", "List only those of the job with this `ID`.")
	c.paramFlag(query, "status", "List only those with this `status`.")
	c.uiFlag("/ui/evaluations")
	c.verboseFlag()
	return func() error {
		return printPage(c, format, query, c.api.Evaluations().List, c.evalTable)
	}
}

func evalStatus(c *remoteCall) func() error {
	monitor := c.Flags.Bool("monitor", false, "Follow the evaluation to its end, with the exit codes of \"job run\".")
	format := c.formatFlags()
	c.uiFlag("/ui/evaluations")
	c.verboseFlag()
	return func() error {
		switch {
		case *monitor && format.Chosen():
			return errors.New("-monitor cannot be combined with -json or -t")
		case len(c.Args) == 0:
			return printList(c, format, c.api.Evaluations().List)
		case !*monitor:
			return view{c, format}.eval(c.Args[0])
		}
		eval, err := c.findEval(c.Args[0])
		if err != nil {
			return err
		}
		return c.monitor(eval.ID)
	}
}

func (v view) eval(prefix string) error {
	eval, err := v.findEval(prefix)
	if err != nil {
		return err
	}
	v.showPage("/ui/evaluations?q=" + eval.ID)
	query := &api.QueryOptions{Namespace: eval.Namespace, Params: map[string]string{"related": "true"}}
	if eval, _, err = v.api.Evaluations().Info(eval.ID, query); err != nil {
		return err
	}
	if v.format.Chosen() {
		return v.format.Print(v.Out, eval)
	}
	allocs, _, err := v.placements(eval)(&api.QueryOptions{})
	if err != nil {
		return err
	}
	v.Out.Fields(func(r *output.Record) { v.describeEval(r, eval) })
	if len(eval.RelatedEvals) > 0 {
		v.relatedEvals(eval.RelatedEvals)
	}
	if updates := orZero(eval.PlanAnnotations).DesiredTGUpdates; len(updates) > 0 {
		v.planAnnotations(updates)
	}
	if len(allocs) > 0 {
		v.Out.Heading("Placed Allocations")
		v.allocTable(v.Out, allocs)
	}
	if len(eval.FailedTGAllocs) > 0 {
		v.Out.Heading("Failed Placements")
		for _, group := range output.Keys(eval.FailedTGAllocs) {
			v.Out.Linef("%s\n", output.Shortfall(group, eval.FailedTGAllocs[group], ""))
		}
		if eval.BlockedEval != "" {
			v.Out.Linef("%s", v.waitingForRoom(eval))
		}
	}
	return nil
}

func (v view) describeEval(r *output.Record, eval *api.Evaluation) {
	r.Add("ID", v.id(eval.ID))
	r.Add("Create Time", v.age(eval.CreateTime))
	r.Add("Modify Time", v.age(eval.ModifyTime))
	r.Add("Status", eval.Status)
	r.Add("Status Description", cmp.Or(eval.StatusDescription, eval.Status))
	r.Add("Type", eval.Type)
	r.Add("TriggeredBy", eval.TriggeredBy)
	r.Add("Job ID", eval.JobID)
	r.Add("Namespace", eval.Namespace)
	if eval.NodeID != "" {
		r.Add("Node ID", v.id(eval.NodeID))
	}
	r.Add("Priority", eval.Priority)
	r.Add("Placement Failures", placementFailures(eval))
	if !eval.WaitUntil.IsZero() {
		r.Add("Wait Until", output.Time(eval.WaitUntil))
	}
	r.Add("Previous Eval", v.id(eval.PreviousEval))
	r.Add("Next Eval", v.id(eval.NextEval))
	r.Add("Blocked Eval", v.id(eval.BlockedEval))
}

func (v view) relatedEvals(evals []*api.EvaluationStub) {
	v.Out.Heading("Related Evaluations")
	output.Table(v.Out, evals, func(r *output.Record, eval *api.EvaluationStub) {
		r.Add("ID", v.id(eval.ID))
		r.Add("Priority", eval.Priority)
		r.Add("Triggered By", eval.TriggeredBy)
		r.Add("Node ID", v.id(eval.NodeID))
		r.Add("Status", eval.Status)
		r.Add("Description", eval.StatusDescription)
	})
}

func (v view) planAnnotations(groups map[string]*api.DesiredUpdates) {
	columns := []struct {
		name   string
		always bool // else only if a group has some
		count  func(*api.DesiredUpdates) uint64
	}{
		{"Ignore", true, func(u *api.DesiredUpdates) uint64 { return u.Ignore }},
		{"Place", true, func(u *api.DesiredUpdates) uint64 { return u.Place }},
		{"Stop", true, func(u *api.DesiredUpdates) uint64 { return u.Stop }},
		{"InPlace", true, func(u *api.DesiredUpdates) uint64 { return u.InPlaceUpdate }},
		{"Destructive", true, func(u *api.DesiredUpdates) uint64 { return u.DestructiveUpdate }},
		{"Migrate", false, func(u *api.DesiredUpdates) uint64 { return u.Migrate }},
		{"Canary", false, func(u *api.DesiredUpdates) uint64 { return u.Canary }},
		{"Preemptions", false, func(u *api.DesiredUpdates) uint64 { return u.Preemptions }},
		{"Reschedule Now", false, func(u *api.DesiredUpdates) uint64 { return u.RescheduleNow }},
		{"Reschedule Later", false, func(u *api.DesiredUpdates) uint64 { return u.RescheduleLater }},
		{"Disconnect", false, func(u *api.DesiredUpdates) uint64 { return u.Disconnect }},
		{"Reconnect", false, func(u *api.DesiredUpdates) uint64 { return u.Reconnect }},
	}
	names := output.Keys(groups)
	v.Out.Heading("Plan Annotations")
	output.Table(v.Out, names, func(r *output.Record, name string) {
		r.Add("Task Group", name)
		for _, column := range columns {
			if column.always || slices.ContainsFunc(names, func(each string) bool { return column.count(groups[each]) > 0 }) {
				r.Add(column.name, column.count(groups[name]))
			}
		}
	})
}
