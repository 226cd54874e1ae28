// Package form declares a job as it is submitted: Nomad's fields, and muster's own,
// which are left out unless they are set.
//
// Each type embeds that of Nomad's client, and shadows the fields that lead to an addition.
package form

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A Job is the submitted form. Use Nomad rather than the embedded job, which lacks the shadowed fields.
type Job struct {
	api.Job
	TaskGroups       []*Group           `hcl:"group,block"`
	ParameterizedJob *Parameterized     `hcl:"parameterized,block"`
	Migrate          *Migrate           `hcl:"migrate,block"`
	DependsOn        []model.Dependency `hcl:"depends_on,block" json:",omitempty"`
	Gang             bool               `hcl:"gang,optional" json:",omitzero"`
}

// A Group is a task group.
type Group struct {
	api.TaskGroup
	Migrate *Migrate `hcl:"migrate,block"`
}

// Parameterized is the block of that name.
type Parameterized struct {
	api.ParameterizedJobConfig
	MaxRunning int `hcl:"max_running,optional" json:",omitzero"`
}

// Migrate is the block of that name, in a job or a group.
type Migrate struct {
	api.MigrateStrategy
	StartBeforeStop *bool `hcl:"start_before_stop,optional" json:",omitzero"`
}

// Of returns a job that has only Nomad's fields.
func Of(nomad *api.Job) *Job {
	job := &Job{Job: *nomad, Migrate: migrateOf(nomad.Migrate, nil)}
	if nomad.ParameterizedJob != nil {
		job.ParameterizedJob = &Parameterized{ParameterizedJobConfig: *nomad.ParameterizedJob}
	}
	for _, group := range nomad.TaskGroups {
		job.TaskGroups = append(job.TaskGroups, &Group{*group, migrateOf(group.Migrate, nil)})
	}
	return job
}

// Nomad returns the job as Nomad's client knows it. The two share their parts.
func (j *Job) Nomad() *api.Job {
	j.Job.Migrate, j.Job.ParameterizedJob, j.Job.TaskGroups = j.Migrate.nomad(), nil, nil
	if j.ParameterizedJob != nil {
		j.Job.ParameterizedJob = &j.ParameterizedJob.ParameterizedJobConfig
	}
	for _, group := range j.TaskGroups {
		group.TaskGroup.Migrate = group.Migrate.nomad()
		j.Job.TaskGroups = append(j.Job.TaskGroups, &group.TaskGroup)
	}
	return &j.Job
}

// Canonicalize fills in the defaults of Nomad's client, and hands the job's blocks down to its groups.
func (j *Job) Canonicalize() {
	j.Nomad().Canonicalize()
	for _, group := range j.TaskGroups {
		group.Migrate = migrateOf(group.TaskGroup.Migrate, cmp.Or(group.Migrate.order(), j.Migrate.order()))
	}
}

// IsParameterized replaces the method of the embedded job, which would miss the block.
func (j *Job) IsParameterized() bool { return j.Nomad().IsParameterized() }

// LookupTaskGroup replaces the method of the embedded job, which would miss the groups.
func (j *Job) LookupTaskGroup(name string) *api.TaskGroup { return j.Nomad().LookupTaskGroup(name) }

// RestoreScaling switches on again the policies that stopping the job switched off, as a version that ran had them.
func (j *Job) RestoreScaling(ran *Job) {
	for _, group := range j.TaskGroups {
		if before := ran.LookupTaskGroup(*group.Name); group.Scaling != nil && before != nil && before.Scaling != nil {
			group.Scaling.Enabled = before.Scaling.Enabled
		}
	}
}

func migrateOf(nomad *api.MigrateStrategy, startBeforeStop *bool) *Migrate {
	if nomad == nil {
		return nil
	}
	return &Migrate{*nomad, startBeforeStop}
}

func (m *Migrate) nomad() *api.MigrateStrategy {
	if m == nil {
		return nil
	}
	return &m.MigrateStrategy
}

func (m *Migrate) order() (startBeforeStop *bool) {
	if m == nil {
		return nil
	}
	return m.StartBeforeStop
}
