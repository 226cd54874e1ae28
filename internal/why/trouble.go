package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	// settling is how long a task must have run since its last failure for that to be history.
	settling = time.Minute
	// maxTroubles bounds the findings about allocations, after those that are alike have been merged.
	maxTroubles = 10
)

// A trouble is a finding about one allocation. Those with the same key are told once.
type trouble struct {
	Finding
	key string
}

// troubles explains the allocations that were placed and are not well.
func (q Inquiry) troubles() []Finding { return q.merge(q.current()) }

func (q Inquiry) merge(allocs []*model.Alloc) (findings []Finding) {
	slices.SortFunc(allocs, func(a, b *model.Alloc) int {
		return cmp.Or(cmp.Compare(b.CreateIndex, a.CreateIndex), cmp.Compare(a.Index, b.Index))
	})
	var counts []int
	seen := map[[2]string]int{}
	for _, alloc := range allocs {
		t, ok := q.troubleOf(alloc)
		if !ok {
			continue
		}
		key := [2]string{alloc.Group, t.key}
		if i, known := seen[key]; known {
			counts[i]++
		} else if len(findings) < maxTroubles {
			t.Group, seen[key] = alloc.Group, len(findings)
			findings, counts = append(findings, t.Finding), append(counts, 1)
		}
	}
	for i, count := range counts {
		findings[i].Cause += likewise(count - 1)
	}
	return findings
}

// likewise ends a cause that other allocations may share.
func likewise(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf(" Likewise in %s.", english.Plural(others, "other allocation", ""))
}

func (q Inquiry) troubleOf(alloc *model.Alloc) (trouble, bool) {
	if alloc.Status == model.AllocUnknown {
		return trouble{Finding{Kind: Unreached, Cause: fmt.Sprintf("The node of %s is out of reach.", q.where(alloc)), Fix: "Bring the node back."}, "unknown"}, true
	}
	if t, ok := q.failure(alloc); ok || !alloc.Live() {
		return t, ok
	}
	if previous := store.Allocs.Get(q.State, alloc.Previous); previous != nil && previous.Status == model.AllocFailed &&
		previous.Job == alloc.Job && alloc.Health != model.Healthy && q.Now.Sub(alloc.CreateTime) < settling {
		if t, ok := q.failure(previous); ok { // its replacement has yet to show that it does better
			return t, true
		}
	}
	if t, ok := q.failingCheck(alloc); ok {
		return t, true
	}
	return q.slowStart(alloc)
}

func (q Inquiry) where(alloc *model.Alloc) string {
	if node := store.Nodes.Get(q.State, alloc.NodeID); node != nil {
		return fmt.Sprintf("allocation %s on %s", alloc.ID.Short(), node.Name)
	}
	return "allocation " + alloc.ID.Short()
}

// lastFault returns the event that last ended a task against its job's wishes.
func lastFault(task *model.TaskState, finite bool) (fault model.TaskEvent, ok bool) {
	for _, event := range slices.Backward(task.Events) {
		switch event.Type {
		case "Driver Failure", "Setup Failure", "Failed Validation", "Failed Artifact Download", "Max Run Duration Exceeded":
			return event, true
		case "Killing":
			if ok = false; event.Details.Get("fails_task") == "true" {
				return event, true
			}
		case "Restart Signaled": // the exit after it was asked for
			if ok = false; strings.HasPrefix(event.Message, "healthcheck:") {
				return event, true
			}
		case "Started":
			if ok {
				return fault, true
			}
		case "Terminated":
			if !ok && (!finite || event.Details.Get("exit_code") != "0") {
				fault, ok = event, true
			}
		}
	}
	return fault, ok
}

func (q Inquiry) failure(alloc *model.Alloc) (trouble, bool) {
	for _, task := range alloc.Tasks {
		spec := alloc.TaskGroup().Task(task.Name)
		if spec == nil {
			continue
		}
		fault, ok := lastFault(&task, alloc.Job.Type.Finite() || spec.Lifecycle != nil && !spec.Lifecycle.Sidecar)
		unsettled := alloc.Live() && task.Restarts > 0 && task.State != model.TaskDead && q.Now.Sub(fault.Time) < settling
		if !ok || !task.Failed && !task.Restarting() && !unsettled {
			continue
		}
		what, fix := describe(fault, spec)
		t := trouble{Finding{Kind: Failure, Fix: fix}, task.Name + what}
		if t.Cause = fmt.Sprintf("Task %q of %s %s", task.Name, q.where(alloc), what); task.Restarts > 0 {
			t.Cause += fmt.Sprintf(", and has been restarted %s", english.Plural(int(task.Restarts), "time", ""))
		}
		if t.Cause += "."; task.StartedAt != 0 {
			t.AllocID, t.Task = alloc.ID, task.Name
		}
		if !alloc.Live() && alloc.Next.IsZero() && alloc.Desired == model.DesiredRun {
			q.outlook(&t.Finding, alloc)
		}
		return t, true
	}
	return trouble{}, false
}

func describe(fault model.TaskEvent, task *model.Task) (what, fix string) {
	said := strings.TrimSuffix(fault.Message, ".")
	switch code := fault.Details.Get("exit_code"); {
	case fault.Type == "Restart Signaled":
		return "is restarted by its check_restart (" + said + ")", "Mend the check, or give it more grace."
	case fault.Type == "Max Run Duration Exceeded":
		return "ran out of time", "Raise max_run_duration."
	case fault.Type != "Terminated":
		return "cannot run: " + said, "Mend that, and run the job again."
	case fault.Details.Get("oom_killed") == "true":
		return "was killed for want of memory", fmt.Sprintf("Raise its memory from %d MiB.", max(task.Resources.MemoryMB, task.Resources.MemoryMaxMB))
	case cmp.Or(fault.Details.Get("signal"), "0") != "0":
		return "was ended by signal " + fault.Details.Get("signal"), "Mend what its log shows."
	case code == "0":
		return "exits with 0, though a service must go on running", `Keep its command in the foreground, or set type = "batch".`
	default:
		return "exits with " + code, "Mend what its log shows."
	}
}

// outlook adds what becomes of a failed allocation.
func (q Inquiry) outlook(finding *Finding, alloc *model.Alloc) {
	switch followup := store.Evals.Get(q.State, alloc.FollowupEval); {
	case followup != nil && followup.Open():
		finding.Cause += fmt.Sprintf(" It will be replaced in %v.", max(0, followup.WaitUntil.Sub(q.Now).Round(time.Second)))
	case store.OpenEvals.First(q.State, q.Job.Key()) == nil:
		finding.Cause += " It will not be replaced."
		finding.Fix += " To try it again as it is, run " + q.command("job eval -force-reschedule") + "."
	}
}

func (q Inquiry) failingCheck(alloc *model.Alloc) (trouble, bool) {
	for _, service := range alloc.Services {
		for _, check := range service.Checks {
			if check.Status == model.Passing || check.Pending() {
				continue
			}
			output := strings.Join(strings.Fields(check.Output), " ")
			finding := Finding{
				Kind:  Check,
				Cause: fmt.Sprintf("Check %q of service %q is %s in %s: %.300s", check.Name, service.Name, check.Status, q.where(alloc), output),
				Fix:   "Mend the service, or the check if it asks the wrong thing.",
			}
			if strings.Contains(output, "connection refused") {
				finding.Fix = fmt.Sprintf("Have the task listen on the port %q, at the address that is checked.", service.PortLabel)
			}
			if task := cmp.Or(service.Task, alloc.TaskGroup().Tasks[0].Name); service.Task != "" || len(alloc.Tasks) == 1 {
				finding.AllocID, finding.Task = alloc.ID, task
			}
			return trouble{finding, service.Name + "\x00" + check.Name}, true
		}
	}
	return trouble{}, false
}

// slowStart says what a task that has not started is doing.
func (q Inquiry) slowStart(alloc *model.Alloc) (trouble, bool) {
	for _, task := range alloc.Tasks {
		if task.State != model.TaskPending || len(task.Events) == 0 {
			continue
		}
		switch last := task.Events[len(task.Events)-1]; last.Type {
		case "Received", "Task Setup", "Restarting": // it waits its turn, or is about to start
		default:
			finding := Finding{Kind: Starting, Cause: fmt.Sprintf("Task %q of %s has not started. %s: %s", task.Name, q.where(alloc), last.Type, last.Message)}
			if last.Type == "Template" {
				finding.Fix = "Provide what the template reads, or let the task's identity read it."
			}
			return trouble{finding, task.Name + last.Message}, true
		}
	}
	cause := fmt.Sprintf("The node has yet to start %s.", q.where(alloc))
	return trouble{Finding{Kind: Starting, Cause: cause}, "pending"}, alloc.Status == model.AllocPending
}
