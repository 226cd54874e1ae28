package store

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore JobOutcome

// Jobs holds each job's current version.
var Jobs = define("jobs", func(j *model.Job) model.JobKey { return j.Key() }, model.JobKey.Compare)

// A brood is a parent's children that are dead, or those that are not.
type brood struct {
	parent model.JobKey
	dead   bool
}

var broods = table.Where(Jobs, func(j *model.Job) (brood, bool) {
	parent, ok := j.Parent()
	return brood{parent, j.Status == model.JobDead}, ok
}, func(a, b brood) int {
	switch order := a.parent.Compare(b.parent); {
	case order != 0 || a.dead == b.dead:
		return order
	case a.dead:
		return 1
	}
	return -1
})

// Children returns the jobs that a job of this name has launched or dispatched.
func Children(r table.Reader, parent model.JobKey) []*model.Job {
	return slices.AppendSeq(broods.List(r, brood{parent, false}), broods.Of(r, brood{parent, true}))
}

// HasLiveChild reports whether any of those is pending or running.
func HasLiveChild(r table.Reader, parent model.JobKey) bool {
	return broods.First(r, brood{parent, false}) != nil
}

var _ = []*kind{
	command[*RegisterJob]("job.register", Operator),
	command[*StopJob]("job.stop", Operator),
	command[*EvaluateJob]("job.evaluate", Operator),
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
	Tag               *model.VersionTag `msg:",omitempty"` // for the version, unless the job already has a tag of that name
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
		c.Spec.ParentID = job.ParentID
		c.preserve(&job.JobSpec)
	}
	if job == nil || !job.Equal(&c.Spec) {
		old := job
		job = addVersion(tx, old, c.Spec, c.Submission)
		awaitDependencies(tx, old, job)
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobRegistered, c.EvalPriority)
	if c.Tag != nil && Tagged(tx, job.Key(), c.Tag.Name) == nil {
		return (&TagVersion{Job: job.Key(), Tag: *c.Tag}).apply(tx)
	}
	return nil
}

func (c *RegisterJob) check(tx *Tx, old *model.Job) error {
	if err := checkKind(old, &c.Spec); err != nil {
		return err
	}
	if c.CheckIndex != nil {
		return checkIndex(old, *c.CheckIndex)
	}
	return nil
}

// checkKind refuses a version that would make the job another kind of job.
func checkKind(old *model.Job, spec *model.JobSpec) error {
	turn := func(kind string, was bool) error {
		if was {
			return model.Invalidf("cannot update %s job to being non-%[1]s", kind)
		}
		return model.Invalidf("cannot update non-%s job to being %[1]s", kind)
	}
	switch {
	case old == nil:
	case old.Type != spec.Type:
		return model.Invalidf("cannot update job from type %q to %q", old.Type, spec.Type)
	case (old.Periodic == nil) != (spec.Periodic == nil):
		return turn("periodic", old.Periodic != nil)
	case old.IsParameterized() != spec.IsParameterized():
		return turn("parameterized", old.IsParameterized())
	case old.Dispatched != spec.Dispatched:
		return model.Invalidf("field 'Dispatched' is read-only: a dispatched job cannot be submitted again; dispatch %q instead", old.ParentID)
	}
	return nil
}

func checkIndex(job *model.Job, index uint64) error {
	switch {
	case job == nil && index != 0:
		return model.Conflictf("Enforcing job modify index %d: job does not exist", index)
	case job != nil && index == 0:
		return model.Conflictf("Enforcing job modify index 0: job already exists")
	case job != nil && index != job.JobModifyIndex:
		return model.Conflictf("Enforcing job modify index %d: job exists with conflicting job modify index: %d", index, job.JobModifyIndex)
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

// putJob stores a job's current version in both tables.
func putJob(tx *Tx, job *model.Job) {
	Jobs.Put(tx, job)
	History.Put(tx, new(*job))
}

// purgeJob removes a job and its record. Its allocations and evaluations are left to be collected.
func purgeJob(tx *Tx, key model.JobKey) {
	Jobs.Delete(tx, key)
	ScalingLogs.Delete(tx, key)
	for _, version := range slices.Collect(Versions(tx, key)) {
		forgetVersion(tx, version)
	}
}

// followSpecs keeps up the rows that follow from each job's current version.
func followSpecs(tx *Tx) {
	for _, change := range Jobs.Written(tx) {
		if change.Old == nil || change.New == nil || change.Old.JobVersion != change.New.JobVersion {
			keepSchedule(tx, change.Row().Key(), change.Old, change.New)
			keepPolicies(tx, change.Row().Key(), change.New)
			keepClaims(tx, change.Old, change.New)
		}
	}
}

// evaluate makes no evaluation for a parent, which has nothing to place.
func evaluate(tx *Tx, job *model.JobVersion, trigger model.Trigger, priority int) JobOutcome {
	if job.IsParent() {
		return JobOutcome{JobModifyIndex: job.JobModifyIndex}
	}
	eval := newEval(tx, job, trigger)
	eval.Priority = cmp.Or(priority, eval.Priority)
	Evals.Put(tx, eval)
	return JobOutcome{eval.ID, job.JobModifyIndex}
}

// StopJob stops a job's allocations. The job stays on record unless it is purged.
type StopJob struct {
	Job             model.JobKey
	Purge           bool
	NoShutdownDelay bool
	EvalPriority    int

	Outcome JobOutcome `msg:"-"`
}

func (c *StopJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	switch {
	case job == nil:
		return nil
	case c.Purge:
		purgeJob(tx, c.Job)
	case !job.Stop:
		spec := job.JobSpec
		spec.Stop = true
		job = addVersion(tx, job, spec, Submissions.Get(tx, versionKey(job.JobVersion)))
	}
	if c.NoShutdownDelay {
		skipShutdownDelay(tx, c.Job)
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobDeregistered, c.EvalPriority)
	return nil
}

// EvaluateJob has a job evaluated as it is.
type EvaluateJob struct {
	Job             model.JobKey
	ForceReschedule bool

	Outcome JobOutcome `msg:"-"`
}

func (c *EvaluateJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	if job == nil {
		return model.NotFoundf("job not found")
	}
	if job.Periodic != nil {
		return model.Invalidf("can't evaluate periodic job")
	}
	if job.IsParameterized() {
		return model.Invalidf("can't evaluate parameterized job")
	}
	if c.ForceReschedule {
		forceReschedule(tx, c.Job)
	}
	c.Outcome = evaluate(tx, job.JobVersion, model.JobRegistered, 0)
	return nil
}
