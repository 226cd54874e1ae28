package store

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// Summaries holds the counts of each job's allocations.
var Summaries = define("job-summaries", func(s *model.JobSummary) model.JobKey { return s.JobKey }, model.JobKey.Compare)

// summarize brings up to date the summary and status of each job that a command touched.
func summarize(tx *Tx) {
	var tallies tallies
	for _, change := range Jobs.Written(tx) {
		tallies.of(tx, change.Row().Key()).regroup()
	}
	for _, change := range Allocs.Written(tx) {
		if change.New != nil {
			tallies.of(tx, change.New.Job.Key()).move(change.Old, change.New)
		}
	}
	for _, change := range Evals.Written(tx) {
		t := tallies.of(tx, change.Row().JobKey)
		if eval := change.New; eval != nil && eval.QueuedAllocations != nil && eval.Status != model.EvalCanceled {
			for i := range t.groups {
				t.groups[i].Queued = eval.QueuedAllocations[t.groups[i].Name]
			}
		}
	}
	for _, t := range tallies.list {
		t.store(tx)
	}
	for _, change := range Jobs.Written(tx) {
		countChild(tx, change.Old, change.New)
	}
}

// countChild moves a job between the counts of its parent, if it has one. Once removed, it counts as dead.
func countChild(tx *Tx, old, job *model.Job) {
	child := cmp.Or(job, old)
	parent, ok := child.Parent()
	if !ok {
		return
	}
	was := Summaries.Get(tx, parent)
	if was == nil || was.CreateIndex > child.CreateIndex { // the parent was purged
		return
	}
	summary, status := new(*was), model.JobDead
	if old != nil {
		*summary.Children.Count(old.Status)--
	} else {
		summary.LatestChild = job.ID
	}
	if job != nil {
		status = job.Status
	}
	if *summary.Children.Count(status)++; summary.Children != was.Children {
		Summaries.Put(tx, summary)
	}
}

var _ = command[*Recount]("job.recount", Operator)

// Recount makes the summaries of jobs count only the allocations and children that are still on record.
type Recount struct{ Jobs []model.JobKey }

func (c *Recount) apply(tx *Tx) error {
	var tallies tallies
	for _, key := range c.Jobs {
		t := tallies.of(tx, key)
		for i, g := range t.groups {
			t.groups[i] = model.GroupSummary{Name: g.Name, Queued: g.Queued}
		}
		for alloc := range AllocsByJob.Of(tx, key) {
			t.move(nil, alloc)
		}
		t.children = model.ChildSummary{}
		for _, child := range Children(tx, key) {
			if t.job != nil && child.CreateIndex > t.job.CreateIndex {
				*t.children.Count(child.Status)++
			}
		}
		t.regroup()
		t.store(tx)
	}
	return nil
}

// tallies keeps its order, so that every server lists the same changes.
type tallies struct {
	list  []*tally
	byJob map[model.JobKey]*tally
}

// A tally is a summary in the making.
type tally struct {
	key      model.JobKey
	job      *model.Job // nil once it is purged
	old      *model.JobSummary
	groups   []model.GroupSummary
	children model.ChildSummary
}

func (ts *tallies) of(tx *Tx, key model.JobKey) *tally {
	if t := ts.byJob[key]; t != nil {
		return t
	}
	t := &tally{key: key, job: Jobs.Get(tx, key), old: Summaries.Get(tx, key)}
	if t.old != nil {
		t.groups, t.children = slices.Clone(t.old.Groups), t.old.Children
	}
	if ts.byJob == nil {
		ts.byJob = map[model.JobKey]*tally{}
	}
	ts.byJob[key], ts.list = t, append(ts.list, t)
	return t
}

func (t *tally) group(name string) *model.GroupSummary {
	i := slices.IndexFunc(t.groups, func(g model.GroupSummary) bool { return g.Name == name })
	if i < 0 {
		i, t.groups = len(t.groups), append(t.groups, model.GroupSummary{Name: name})
	}
	return &t.groups[i]
}

// regroup lists the job's groups, and drops former ones that have nothing left running.
func (t *tally) regroup() {
	if t.job == nil {
		return
	}
	t.groups = slices.DeleteFunc(t.groups, func(g model.GroupSummary) bool { return !active(g) && t.job.Group(g.Name) == nil })
	for _, group := range t.job.TaskGroups {
		t.group(group.Name)
	}
}

func (t *tally) move(old, alloc *model.Alloc) {
	if t.counts(old) {
		*t.group(old.Group).Count(old.Status)--
	}
	if t.counts(alloc) {
		*t.group(alloc.Group).Count(alloc.Status)++
	}
}

// counts leaves out the allocations of a purged job that had the same name.
func (t *tally) counts(alloc *model.Alloc) bool {
	return alloc != nil && t.job != nil && t.job.Owns(alloc)
}

func active(g model.GroupSummary) bool { return g.Starting+g.Running+g.Unknown > 0 }

func (t *tally) store(tx *Tx) {
	if t.job == nil {
		Summaries.Delete(tx, t.key)
		return
	}
	if t.old == nil || !slices.Equal(t.old.Groups, t.groups) || t.old.Children != t.children {
		summary := &model.JobSummary{JobKey: t.key, Groups: t.groups, Children: t.children}
		if t.old != nil {
			summary.LatestChild = t.old.LatestChild
		}
		Summaries.Put(tx, summary)
	}
	status, deadSince := t.status(tx), model.Instant(0)
	if status == model.JobDead {
		deadSince = cmp.Or(t.job.DeadSince, tx.Now)
	}
	if status != t.job.Status || deadSince != t.job.DeadSince {
		job := new(*t.job)
		job.Status, job.DeadSince = status, deadSince
		putJob(tx, job)
	}
}

func (t *tally) status(tx *Tx) model.JobStatus {
	switch {
	case t.job.Stop:
		return model.JobDead
	case t.job.IsParent(), t.job.Type == model.System, slices.ContainsFunc(t.groups, active):
		return model.JobRunning
	case OpenEvals.First(tx, t.key) != nil, Gates.Get(tx, t.key).Shut():
		return model.JobPending
	}
	return model.JobDead
}
