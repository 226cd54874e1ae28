package ui

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// jobStates sums up each job that the user may list.
func (v *visit) jobStates() (states []jobState) {
	store.Summaries.Watch(v.State, nil)
	store.Deployments.Watch(v.State, nil)
	store.Gates.Watch(v.State, nil)
	store.Allocs.Watch(v.State, nil)
	listed, mayRead, s := v.Grant.Permitted(acl.ListJobs), v.Grant.Permitted(acl.ReadJob), v.State.Unwatched()
	for job := range store.Jobs.All(v.State) {
		if !listed(job.Namespace) {
			continue
		}
		j := stateOf(s, job)
		if !mayRead(job.Namespace) {
			j.Deployment, j.Stalled, j.Holds, j.Ailing = nil, false, nil, nil
			j.Mark = j.judge()
		}
		states = append(states, j)
	}
	return states
}

// A jobState is how a job is doing.
type jobState struct {
	*model.Job
	Mark       mark
	Wanted     int
	Counts     model.GroupSummary // of all groups
	Children   model.ChildSummary
	Deployment *model.Deployment // if one is active
	Stalled    bool              // the deployment of this version failed
	InLine     bool
	Holds      []model.Hold   // for other jobs
	Ailing     []*model.Alloc // whose trouble a summary does not show
}

func jobStatuses() []string {
	return []string{
		"failed", "failing", "unhealthy", "restarting", "unknown", "degraded", "blocked", "deployment failed", "paused", "awaits promotion",
		"deploying", "waiting", "starting", "running", "scheduled", "on demand", "complete", "scaled to zero", "stopped",
	}
}

func stateOf(s *store.Snapshot, job *model.Job) jobState {
	j := jobState{Job: job, Deployment: store.ActiveDeployments.First(s, job.Key())}
	if d := store.CurrentDeployment(s, job); d != nil {
		j.Stalled = d.Status == model.DeploymentFailed
	}
	summary, c := cmp.Or(store.Summaries.Get(s, job.Key()), new(model.JobSummary)), &j.Counts
	for _, g := range summary.Groups {
		c.Queued, c.Starting, c.Running, c.Unknown = c.Queued+g.Queued, c.Starting+g.Starting, c.Running+g.Running, c.Unknown+g.Unknown
		c.Complete, c.Failed, c.Lost = c.Complete+g.Complete, c.Failed+g.Failed, c.Lost+g.Lost
	}
	if j.Wanted = job.TotalCount(); job.Type.PerNode() {
		j.Wanted = c.Queued + c.Starting + c.Running + c.Unknown
	}
	if job.Type == model.SysBatch {
		j.Wanted += c.Complete
	}
	if gate := store.Gates.Get(s, job.Key()); gate.Shut() {
		if j.InLine = gate.Stage == model.InLine; !j.InLine { // a place in line takes a walk along it
			j.Holds = store.Holds(s, job)
		}
	}
	for a := range store.AllocsByJob.Of(s, job.Key()) {
		if a.Live() && allocMark(a).troubled() || j.holdsUpDeployment(a) {
			j.Ailing = append(j.Ailing, a)
		}
	}
	j.Children, j.Mark = summary.Children, j.judge()
	return j
}

// holdsUpDeployment reports whether an allocation of the active deployment has failed, and is yet to be replaced.
func (j jobState) holdsUpDeployment(a *model.Alloc) bool {
	return j.Deployment != nil && a.Deployment == j.Deployment.ID && a.Status == model.AllocFailed && a.Next.IsZero()
}

// worst is the most urgent of the ailing allocations, of which there must be one.
func (j jobState) worst() *model.Alloc {
	return slices.MinFunc(j.Ailing, func(a, b *model.Alloc) int { return allocMark(a).urgency() - allocMark(b).urgency() })
}

func (j jobState) judge() mark {
	c := j.Counts
	switch {
	case j.Stop:
		return mark{idle, "stopped"}
	case j.IsParameterized():
		return mark{idle, "on demand"}
	case j.IsParent():
		return mark{idle, "scheduled"}
	case j.InLine, len(j.Holds) > 0 && !slices.ContainsFunc(j.Holds, func(h model.Hold) bool { return h.Stuck }):
		return mark{busy, "waiting"}
	case c.Queued > 0, len(j.Holds) > 0:
		return mark{warn, "blocked"}
	case len(j.Ailing) > 0 && j.worst().Live():
		return allocMark(j.worst())
	case len(j.Ailing) > 0:
		return mark{bad, "failing"}
	case j.Deployment != nil:
		return rollout{Deployment: j.Deployment}.Mark()
	case j.Stalled && c.Running > 0:
		return mark{warn, "deployment failed"}
	case j.Type.Finite() && j.Status == model.JobDead && c.Failed+c.Lost > 0 && c.Complete < max(j.Wanted, 1):
		return mark{bad, "failed"}
	case j.Type.Finite() && j.Status == model.JobDead:
		return mark{idle, "complete"}
	case j.Wanted == 0 && c.Running == 0 && !j.Type.PerNode():
		return mark{idle, "scaled to zero"}
	case c.Running > 0 && (j.Type.Finite() || c.Running >= j.Wanted):
		return mark{good, "running"}
	case c.Starting > 0 && c.Running+c.Starting >= j.Wanted, c.Running+c.Failed+c.Lost+c.Unknown == 0:
		return mark{busy, "starting"}
	case c.Running == 0:
		return mark{bad, "failed"}
	}
	return mark{warn, "degraded"}
}

// Submitted is when this version was.
func (j jobState) Submitted() model.Instant { return model.Instant(j.SubmitTime) }

// Present counts the allocations that run, and for a batch job those that have done their work.
func (j jobState) Present() int {
	if c := j.Counts; j.Type.Finite() {
		return max(c.Running, min(c.Running+c.Complete, j.Wanted-c.Starting-c.Queued))
	}
	return j.Counts.Running
}

// Bar shows what runs against what is wanted.
func (j jobState) Bar() bar {
	c, unwell := j.Counts, 0
	for _, a := range j.Ailing {
		if a.Status == model.AllocRunning {
			unwell++
		}
	}
	return newBar(count(c.Running, "allocation")+" running", int64(j.Wanted),
		share{idle, int64(j.Present() - c.Running)}, share{good, int64(c.Running - unwell)}, share{bad, int64(unwell)},
		share{busy.faint(), int64(c.Starting)}, share{warn.faint(), int64(c.Queued + c.Unknown)})
}
