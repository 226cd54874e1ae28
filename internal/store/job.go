package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore JobOutcome

// The tables of jobs.
var (
	// Jobs holds each job's current version.
	Jobs = define("jobs", func(j *model.Job) model.JobKey { return j.Key() }, model.JobKey.Compare)
	// History holds each job's latest versions, the current one among them.
	History = define("job-history", func(j *model.Job) model.VersionKey { return versionKey(j.JobVersion) }, model.VersionKey.Compare)
	// Submissions holds the source of those versions that came with one.
	Submissions = define("submissions", func(s *model.Submission) model.VersionKey {
		return model.VersionKey{JobKey: model.JobKey{Namespace: s.Namespace, JobID: s.JobID}, Version: s.Version}
	}, model.VersionKey.Compare)
)

var _ = []*kind{
	command[*RegisterJob]("job.register", Operator),
	command[*StopJob]("job.stop", Operator),
	command[*EvaluateJob]("job.evaluate", Operator),
}

// trackedVersions is how many versions of a job History keeps.
const trackedVersions = 6

func versionKey(v *model.JobVersion) model.VersionKey {
	return model.VersionKey{JobKey: v.Key(), Version: v.Version}
}

// Versions yields a job's history, oldest first.
func Versions(r table.Reader, job model.JobKey) iter.Seq[*model.Job] {
	return History.Range(r, table.Span[model.VersionKey]{
		From:   model.VersionKey{JobKey: job},
		Within: func(k model.VersionKey) bool { return k.JobKey == job },
	})
}

// JobOutcome is the result of a command on a job.
type JobOutcome struct {
	EvalID         model.ID
	JobModifyIndex uint64
}

// RegisterJob makes a spec the job's current version, unless it already is, and has the job evaluated.
type RegisterJob struct {
	Spec              model.JobSpec
	Submission        *model.Submission `msg:",omitempty"`
	CheckIndex        *uint64           `msg:",omitempty"` // the JobModifyIndex that the job must have; 0 if it must be new
	PreserveCounts    bool              `msg:",omitempty"`
	PreserveResources bool              `msg:",omitempty"`
	EvalPriority      int               `msg:",omitempty"`

	Outcome JobOutcome `msg:"-"`
}

func (c *RegisterJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Spec.Key())
	if err := cmp.Or(c.check(tx, job), Admit(tx, &c.Spec)); err != nil {
		return err
	}
	if job != nil {
		c.preserve(&job.JobSpec)
	}
	if job == nil || !job.Equal(&c.Spec) {
		job = addVersion(tx, job, c.Spec, c.Submission)
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobRegistered, c.EvalPriority)
	return nil
}

func (c *RegisterJob) check(tx *Tx, old *model.Job) error {
	switch spec := &c.Spec; {
	case SchedulerConfig.Get(tx).RejectJobRegistration:
		return model.Forbiddenf("job registration, dispatch, and scale are disabled by the scheduler configuration")
	case old != nil && old.Type != spec.Type:
		return model.Invalidf("cannot update job from type %q to %q", old.Type, spec.Type)
	case c.CheckIndex == nil:
		return nil
	case old == nil && *c.CheckIndex != 0:
		return model.Conflictf("Enforcing job modify index %d: job does not exist", *c.CheckIndex)
	case old != nil && *c.CheckIndex == 0:
		return model.Conflictf("Enforcing job modify index 0: job already exists")
	case old != nil && *c.CheckIndex != old.JobModifyIndex:
		return model.Conflictf("Enforcing job modify index %d: job exists with conflicting job modify index: %d", *c.CheckIndex, old.JobModifyIndex)
	}
	return nil
}

// preserve carries over from the old spec what an autoscaler may have changed.
func (c *RegisterJob) preserve(old *model.JobSpec) {
	if !c.PreserveCounts && !c.PreserveResources {
		return
	}
	for _, group := range c.Spec.TaskGroups {
		was := old.Group(group.Name)
		if was == nil {
			continue
		}
		if c.PreserveCounts {
			group.Count = was.Count
		}
		for _, task := range group.Tasks {
			if same := was.Task(task.Name); same != nil && c.PreserveResources {
				task.Resources = same.Resources
			}
		}
	}
}

// addVersion makes the spec the version after old, which may be nil.
func addVersion(tx *Tx, old *model.Job, spec model.JobSpec, source *model.Submission) *model.Job {
	version := &model.JobVersion{JobSpec: spec, SubmitTime: int64(tx.Now), JobModifyIndex: tx.Index}
	job := &model.Job{JobVersion: version, Status: model.JobPending}
	if old != nil {
		version.Version, job.Status = old.Version+1, old.Status
	}
	putJob(tx, job)
	if source != nil {
		source = new(*source)
		source.Namespace, source.JobID, source.Version, source.JobModifyIndex = spec.Namespace, spec.ID, version.Version, tx.Index
		Submissions.Put(tx, source)
	}
	forgetVersions(tx, spec.Key(), trackedVersions)
	return job
}

// putJob stores a job's current version in both tables.
func putJob(tx *Tx, job *model.Job) {
	Jobs.Put(tx, job)
	History.Put(tx, new(*job))
}

// editVersion stores a changed copy of one version of a job, and reports whether there is such a version.
func editVersion(tx *Tx, key model.VersionKey, edit func(*model.Job)) bool {
	old := History.Get(tx, key)
	if old == nil {
		return false
	}
	job := new(*old)
	if edit(job); Jobs.Get(tx, key.JobKey).Version == key.Version {
		putJob(tx, job)
	} else {
		History.Put(tx, job)
	}
	return true
}

// revert makes an earlier version's spec and source the next version.
func revert(tx *Tx, job, to *model.Job) *model.Job {
	return addVersion(tx, job, to.JobSpec, Submissions.Get(tx, versionKey(to.JobVersion)))
}

func forgetVersions(tx *Tx, job model.JobKey, keep int) {
	versions := slices.Collect(Versions(tx, job))
	for _, old := range versions[:max(0, len(versions)-keep)] {
		History.Delete(tx, versionKey(old.JobVersion))
		Submissions.Delete(tx, versionKey(old.JobVersion))
	}
}

func evaluate(tx *Tx, job *model.JobVersion, trigger model.Trigger, priority int) JobOutcome {
	eval := newEval(tx, job, trigger)
	eval.Priority = cmp.Or(priority, eval.Priority)
	Evals.Put(tx, eval)
	return JobOutcome{eval.ID, job.JobModifyIndex}
}

// StopJob stops a job's allocations. The job stays on record unless it is purged.
type StopJob struct {
	Job          model.JobKey
	Purge        bool
	EvalPriority int

	Outcome JobOutcome `msg:"-"`
}

func (c *StopJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	switch {
	case job == nil:
		return nil
	case c.Purge:
		Jobs.Delete(tx, c.Job)
		forgetVersions(tx, c.Job, 0)
	case !job.Stop:
		spec := job.JobSpec
		spec.Stop = true
		job = addVersion(tx, job, spec, Submissions.Get(tx, versionKey(job.JobVersion)))
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobDeregistered, c.EvalPriority)
	return nil
}

// EvaluateJob has a job evaluated as it is.
type EvaluateJob struct {
	Job model.JobKey

	Outcome JobOutcome `msg:"-"`
}

func (c *EvaluateJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	if job == nil {
		return model.NotFoundf("job not found")
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobRegistered, 0)
	return nil
}
