// Package why says what keeps a job from being where it should be, and the smallest
// change that would mend it. It only reads a snapshot.
package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Report has no findings if the job is where it should be.
type Report struct {
	Summary  string
	Findings []Finding
}

// A Finding is one cause. Its Fix is empty if only time is needed.
type Finding struct {
	Kind  Kind
	Group string `json:",omitzero"`
	Cause string
	Fix   string `json:",omitzero"`
	// AllocID and Task, if set, name the logs that tell more.
	AllocID model.ID `json:",omitzero"`
	Task    string   `json:",omitzero"`
}

// A Kind sorts findings for scripts.
type Kind string

// The kinds, besides those of a model.Hold.
const (
	Stopped    Kind = "stopped"
	Paused     Kind = "paused"
	Capacity   Kind = "capacity"
	Constraint Kind = "constraint"
	Failure    Kind = "failure"
	Check      Kind = "check"
	Starting   Kind = "starting"
	Unreached  Kind = "node"
	Deployment Kind = "deployment"
	Restart    Kind = "restart"
	Move       Kind = "move"
)

// An Inquiry is about one job at one time.
type Inquiry struct {
	State *store.Snapshot
	Job   *model.Job
	Now   model.Instant
	// SeesNodes lets the report quote the names and properties of nodes that do not run the job.
	SeesNodes bool
}

// Report explains the job.
func (q Inquiry) Report() Report {
	switch job := q.Job; {
	case job.Stop:
		return Report{q.sumUp("is stopped"), []Finding{{Kind: Stopped, Cause: "The job was stopped.", Fix: "Run " + q.command("job start") + "."}}}
	case job.IsParent():
		return q.parent()
	}
	causes := slices.Concat(q.pause(), q.moves(), q.held(), q.unplaced(), q.troubles(), q.rolls())
	return Report{q.sumUp(q.progress()), append(causes, q.deployment(len(causes) > 0)...)}
}

func (q Inquiry) sumUp(state string) string { return fmt.Sprintf("%s %s.", q.Job.ID, state) }

// command is a command line about the job, to be quoted.
func (q Inquiry) command(words string) string { return q.commandOn(q.Job.ID, words) }

// commandOn is command for any job of the same namespace.
func (q Inquiry) commandOn(job, words string) string {
	if q.Job.Namespace != model.DefaultNamespace {
		words += " -namespace " + q.Job.Namespace
	}
	return fmt.Sprintf("`muster %s %s`", words, job)
}

// current returns the job's allocations that nothing has replaced or dismissed.
func (q Inquiry) current() []*model.Alloc {
	return slices.DeleteFunc(store.AllocsByJob.List(q.State, q.Job.Key()), func(alloc *model.Alloc) bool {
		return !q.Job.Owns(alloc) || alloc.Desired != model.DesiredRun || !alloc.Live() && !alloc.Next.IsZero()
	})
}

func (q Inquiry) progress() string {
	allocs, complete, wanted := q.current(), 0, q.Job.TotalCount()
	running := map[model.Seat]bool{} // one that moves may run beside its replacement
	for _, alloc := range allocs {
		switch {
		case alloc.Status == model.AllocComplete:
			complete++
		case alloc.Status == model.AllocRunning && !slices.ContainsFunc(alloc.Tasks, model.TaskState.Restarting):
			running[alloc.Seat()] = true
		}
	}
	if q.Job.Type.PerNode() {
		wanted = len(allocs)
		for _, group := range store.Summaries.Get(q.State, q.Job.Key()).Groups {
			wanted += group.Queued
		}
	}
	if wanted == 0 {
		return "has no allocations"
	}
	noun := english.PluralWord(wanted, "allocation", "")
	if q.Job.Type.Finite() {
		return fmt.Sprintf("has completed %d of %d %s, and runs %d", complete, wanted, noun, len(running))
	}
	return fmt.Sprintf("runs %d of %d %s", len(running), wanted, noun)
}

func (q Inquiry) pause() []Finding {
	if config := store.SchedulerConfig.Get(q.State); config == nil || !config.PauseEvalBroker || store.OpenEvals.First(q.State, q.Job.Key()) == nil {
		return nil
	}
	return []Finding{{Kind: Paused, Cause: "The scheduler is paused.", Fix: "Run `muster operator scheduler set-config -pause-eval-broker=false`."}}
}

// parent explains the oldest running child, the pending one that is furthest on, and the one that ended last.
func (q Inquiry) parent() Report {
	counts := store.Summaries.Get(q.State, q.Job.Key()).Children
	how := "on a schedule"
	if q.Job.IsParameterized() {
		how = "when it is dispatched"
	}
	report := Report{Summary: q.sumUp(fmt.Sprintf("runs %s: %d pending, %d running, %d ended", how, counts.Pending, counts.Running, counts.Dead))}
	if q.Job.Periodic != nil && !q.Job.Periodic.Enabled {
		report.Findings = append(report.Findings, Finding{Kind: Stopped, Cause: "Its periodic block has enabled = false.", Fix: "Remove that line."})
	}
	var running, pending, gated, last *model.Job
	older := func(child, other *model.Job) *model.Job {
		if other == nil || child.CreateIndex < other.CreateIndex {
			return child
		}
		return other
	}
	for _, child := range store.Children(q.State, q.Job.Key()) {
		switch {
		case child.Stop:
		case child.Status == model.JobRunning:
			running = older(child, running)
		case child.Status == model.JobDead:
			if last == nil || child.ModifyIndex > last.ModifyIndex {
				last = child
			}
		case store.Gates.Get(q.State, child.Key()).Shut():
			gated = older(child, gated)
		default:
			pending = older(child, pending)
		}
	}
	for _, child := range []*model.Job{running, cmp.Or(pending, gated), last} {
		if q.Job = child; child != nil {
			for _, finding := range q.Report().Findings {
				finding.Cause = child.ID + ": " + finding.Cause
				report.Findings = append(report.Findings, finding)
			}
		}
	}
	return report
}

// some lists the first few of the names.
func some(names []string) string {
	const listed = 3
	if len(names) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:listed], ", "), len(names)-listed)
	}
	return english.WordSeries(names, "and")
}
