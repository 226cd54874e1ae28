package why

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// held explains a job that is kept waiting on purpose.
func (q Inquiry) held() (findings []Finding) {
	for _, hold := range store.Holds(q.State, q.Job) {
		findings = append(findings, Finding{Kind: Kind(hold.Kind), Cause: "It " + hold.Reason + ".", Fix: q.lift(hold)})
	}
	return findings
}

func (q Inquiry) lift(hold model.Hold) string {
	about := func(words string) string { return q.commandOn(hold.Job, words) }
	other := store.Jobs.Get(q.State, model.JobKey{Namespace: q.Job.Namespace, JobID: hold.Job})
	switch {
	case hold.Standing == model.DependencyMissing:
		return fmt.Sprintf("Run the job %q, or remove the depends_on block.", hold.Job)
	case hold.Standing == model.DependencyEndless:
		return fmt.Sprintf("Set condition = %q.", model.WhenHealthy)
	case hold.Standing == model.DependencyStopped && other.Stop:
		return "Run " + about("job start") + "."
	case hold.Standing == model.DependencyFailed, hold.Standing == model.DependencyStopped:
		return "Mend that job and run it again; " + about("job why") + " says how."
	case hold.Standing == model.DependencyUnderway && other.IsParent() && other.IsParameterized() && store.Summaries.Get(q.State, other.Key()).LatestChild == "":
		return "Run " + about("job dispatch") + "."
	case hold.Standing == model.DependencyUnderway:
		return "Wait; " + about("job why") + " says what keeps that job."
	case hold.Kind == model.HeldInQueue:
		return fmt.Sprintf("Wait, or raise max_running in job %q.", hold.Job)
	case hold.Kind == model.HeldByQuota && hold.Stuck:
		return fmt.Sprintf("Raise the quota, or make the gang smaller: see `muster quota status %s`.", hold.Quota)
	case hold.Kind == model.HeldByQuota:
		return fmt.Sprintf("Raise the quota, or stop other work that counts against it: see `muster quota status %s`.", hold.Quota)
	case hold.Kind != model.HeldForGang:
	case hold.Stuck:
		return "Add nodes, or make the gang smaller."
	case !q.Job.Gang:
		return "Wait for the gang to be placed, or give this job a higher priority than it has."
	}
	return ""
}

// behindGang reports whether the job has to leave room to a gang, which a trial knows nothing of.
func (q Inquiry) behindGang() bool {
	return !q.Job.Gang && slices.ContainsFunc(store.Holds(q.State, q.Job), func(hold model.Hold) bool { return hold.Kind == model.HeldForGang })
}
