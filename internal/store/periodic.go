package store

import (
	"fmt"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// Schedules has a row for each job that launches children by the clock.
var Schedules = define("schedules", func(s *model.Schedule) model.JobKey { return s.JobKey }, model.JobKey.Compare)

var _ = []*kind{
	command[*LaunchPeriodic]("periodic.launch", Operator),
	command[*ForcePeriodic]("periodic.force", Operator),
}

// keepSchedule starts a schedule afresh whenever it is set or changed, so that no time before then counts as missed.
func keepSchedule(tx *Tx, key model.JobKey, old, job *model.Job) {
	switch {
	case job == nil || !job.IsScheduled():
		Schedules.Delete(tx, key)
	case old == nil || !old.IsScheduled() || !old.Periodic.Equal(job.Periodic):
		Schedules.Put(tx, &model.Schedule{JobKey: key, Through: tx.Now})
	}
}

// LaunchPeriodic takes a schedule to a time that has come, and launches a child
// unless that would be a prohibited overlap. No time is launched twice.
type LaunchPeriodic struct {
	Job      model.JobKey
	From, To model.Instant // From is the schedule's Through

	Skipped bool  `msg:"-"`
	Refusal error `msg:"-"` // why the job's namespace no longer admits it
}

func (c *LaunchPeriodic) apply(tx *Tx) error {
	if schedule := Schedules.Get(tx, c.Job); schedule == nil || schedule.Through != c.From {
		return fmt.Errorf("%w: the schedule of job %s", ErrStale, c.Job.JobID)
	}
	Schedules.Put(tx, &model.Schedule{JobKey: c.Job, Through: c.To})
	job := Jobs.Get(tx, c.Job)
	if c.Refusal = Admit(tx, &job.JobSpec); c.Refusal != nil {
		return nil
	}
	if c.Skipped = job.Periodic.ProhibitOverlap && HasLiveChild(tx, c.Job); !c.Skipped {
		launch(tx, job, c.To)
	}
	return nil
}

// ForcePeriodic launches a child now, whatever else runs, and leaves the schedule as it is.
type ForcePeriodic struct {
	Job model.JobKey

	Outcome JobOutcome `msg:"-"`
}

func (c *ForcePeriodic) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	switch {
	case job == nil:
		return model.NotFoundf("job not found")
	case job.Periodic == nil:
		return model.Invalidf("can't force launch non-periodic job")
	case !job.IsScheduled():
		return model.Conflictf("can't force run non-tracked job %q (%s): it is stopped, disabled or parameterized", job.ID, job.Namespace)
	}
	if err := Admit(tx, &job.JobSpec); err != nil {
		return err
	}
	c.Outcome = launch(tx, job, tx.Now)
	return nil
}

// launch names the child for its second, or if another child has that, the next free one.
func launch(tx *Tx, parent *model.Job, at model.Instant) JobOutcome {
	spec := freeChild(tx, parent, func(attempt int64) string { return fmt.Sprint("periodic-", at.Time().Unix()+attempt) })
	spec.Periodic = nil
	child := addVersion(tx, nil, spec, nil)
	awaitDependencies(tx, nil, child)
	return evaluate(tx, child.JobVersion, model.PeriodicLaunch, 0)
}
