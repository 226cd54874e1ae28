package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The tables of scaling.
var (
	// ScalingPolicies holds the scaling blocks of the jobs that are no other's child.
	ScalingPolicies      = define("scaling-policies", func(p *model.ScalingPolicy) string { return p.ID }, strings.Compare)
	ScalingPoliciesByJob = table.By(ScalingPolicies, func(p *model.ScalingPolicy) model.JobKey { return p.Job }, model.JobKey.Compare)
	ScalingLogs          = define("scaling-logs", func(l *model.ScalingLog) model.JobKey { return l.JobKey }, model.JobKey.Compare)
)

var _ = command[*ScaleJob]("job.scale", Operator)

// keptScalingEvents is how many of a group's latest events are kept.
const keptScalingEvents = 20

// keepPolicies writes only the policies that a new version changes, and disables those of a stopped job.
func keepPolicies(tx *Tx, key model.JobKey, job *model.Job) {
	wanted := map[string]bool{}
	if job != nil && job.ParentID == "" {
		for scaling := range job.Scalings() {
			policy := &model.ScalingPolicy{Scaling: *scaling, Job: key}
			policy.Enabled, wanted[policy.ID] = policy.Enabled && !job.Stop, true
			if old := ScalingPolicies.Get(tx, policy.ID); old == nil || !old.Equal(&policy.Scaling) {
				ScalingPolicies.Put(tx, policy)
			}
		}
	}
	for _, policy := range ScalingPoliciesByJob.List(tx, key) {
		if !wanted[policy.ID] {
			ScalingPolicies.Delete(tx, policy.ID)
		}
	}
}

// ScaleJob records an event for a group, and gives the group the event's count if it has one.
type ScaleJob struct {
	Job        model.JobKey
	Group      string
	Event      model.ScalingEvent
	CheckIndex uint64 // if not 0, the JobModifyIndex that the job must have
	MaxCount   int    `msg:",omitempty"` // if not 0, the most that a rise may bring the job's counts to

	Outcome JobOutcome `msg:"-"`
}

func (c *ScaleJob) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	if job == nil {
		return model.NotFoundf("job %q not found", c.Job.JobID)
	}
	group := job.Group(c.Group)
	if group == nil {
		return model.Invalidf("task group %q specified for scaling does not exist in job", c.Group)
	}
	event := c.Event
	event.PreviousCount, event.Time, event.CreateIndex = group.Count, int64(tx.Now), tx.Index
	c.Outcome.JobModifyIndex = job.JobModifyIndex
	if event.Count != nil {
		if err := cmp.Or(c.checkCount(job, group, *event.Count), c.checkState(tx, job)); err != nil {
			return err
		}
		if err := Admit(tx, &job.JobSpec); err != nil && *event.Count > group.Count { // it may always shrink
			return err
		}
		if *event.Count != group.Count {
			job = addVersion(tx, job, withCount(job.JobSpec, group, *event.Count), nil)
		}
		if c.Outcome = evaluate(tx, job.JobVersion, model.JobScaled, 0); !c.Outcome.EvalID.IsZero() {
			event.EvalID = new(c.Outcome.EvalID)
		}
	}
	logScaling(tx, job, c.Group, event)
	return nil
}

func (c *ScaleJob) checkCount(job *model.Job, group *model.TaskGroup, count int) error {
	others := -group.Count
	for _, g := range job.TaskGroups {
		others += g.Count
	}
	switch policy := group.Scaling; {
	case count < 0:
		return model.Invalidf("scaling action count can't be negative")
	case job.Type.PerNode() && count > 1:
		return model.Invalidf("jobs of type %q can only be scaled between 0 and 1", job.Type)
	case policy != nil && int64(count) < policy.Min:
		return model.Invalidf("group count was less than scaling policy minimum: %d < %d", count, policy.Min)
	case policy != nil && int64(count) > policy.Max:
		return model.Invalidf("group count was greater than scaling policy maximum: %d > %d", count, policy.Max)
	case count > model.MaxCount-others:
		return model.Invalidf("total count was greater than the limit of %d for a job", model.MaxCount)
	case c.MaxCount > 0 && count > max(c.MaxCount-others, group.Count) && !job.Type.PerNode():
		return model.Invalidf("total count was greater than configured job_max_count: %d > %d", count+others, c.MaxCount)
	}
	return nil
}

func (c *ScaleJob) checkState(tx *Tx, job *model.Job) error {
	if d := ActiveDeployments.First(tx, c.Job); d != nil && d.JobCreateIndex == job.CreateIndex {
		return model.Invalidf("job scaling blocked due to active deployment")
	}
	if c.CheckIndex != 0 {
		return checkIndex(job, c.CheckIndex)
	}
	return nil
}

func withCount(spec model.JobSpec, group *model.TaskGroup, count int) model.JobSpec {
	scaled := new(*group)
	scaled.Count = count
	spec.TaskGroups = slices.Clone(spec.TaskGroups)
	spec.TaskGroups[slices.Index(spec.TaskGroups, group)] = scaled
	return spec
}

// logScaling also drops the events of groups that the job no longer has.
func logScaling(tx *Tx, job *model.Job, group string, event model.ScalingEvent) {
	log := &model.ScalingLog{JobKey: job.Key(), Groups: map[string][]model.ScalingEvent{}}
	if old := ScalingLogs.Get(tx, log.JobKey); old != nil {
		for _, g := range job.TaskGroups {
			if events := old.Groups[g.Name]; events != nil {
				log.Groups[g.Name] = events
			}
		}
	}
	earlier := log.Groups[group]
	log.Groups[group] = append([]model.ScalingEvent{event}, earlier[:min(len(earlier), keptScalingEvents-1)]...)
	ScalingLogs.Put(tx, log)
}
