package model

import (
	"crypto/sha256"
	"iter"
	"reflect"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false

// MaxPriority is the highest priority that a server can be set to allow.
const MaxPriority = 32766

// MaxCount bounds the counts of a job's groups together.
const MaxCount = 50_000

// Scaling bounds a count or a resource, and carries an autoscaler's policy.
type Scaling struct {
	ID      string            `diff:"-"`
	Target  map[string]string `diff:"-"`
	Type    string            `diff:"key"`
	Min     int64
	Max     int64
	Enabled bool
	Policy  map[string]any // its shape is the autoscaler's
}

// Aim says what the block scales: a group, or if task is set, one of its tasks. The
// ID follows from that, so it lasts from version to version.
func (s *Scaling) Aim(job JobKey, group, task string) {
	s.Target = map[string]string{"Namespace": job.Namespace, "Job": job.JobID, "Group": group}
	if task != "" {
		s.Target["Task"] = task
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{job.Namespace, job.JobID, group, task, s.Type}, "\x00")))
	s.ID = ID(sum[:16]).String()
}

// Equal reports whether two blocks say the same.
func (s *Scaling) Equal(other *Scaling) bool {
	return same(reflect.ValueOf(s), reflect.ValueOf(other), false)
}

// Scalings yields the scaling blocks of the job's groups and tasks.
func (j *JobSpec) Scalings() iter.Seq[*Scaling] {
	return func(yield func(*Scaling) bool) {
		for _, group := range j.TaskGroups {
			if group.Scaling != nil && !yield(group.Scaling) {
				return
			}
			for _, task := range group.Tasks {
				for _, scaling := range task.ScalingPolicies {
					if !yield(scaling) {
						return
					}
				}
			}
		}
	}
}

// A ScalingPolicy is a scaling block of a job's current version, for autoscalers to watch.
type ScalingPolicy struct {
	Scaling
	Job JobKey `json:"-"`
	Stamp
}

// A ScalingLog holds the latest scaling events of each of a job's groups, newest first.
type ScalingLog struct {
	JobKey
	Groups map[string][]ScalingEvent
	Stamp
}

// A ScalingEvent is a change of a group's count, or without one, an autoscaler's remark.
type ScalingEvent struct {
	Count         *int
	PreviousCount int
	Error         bool
	Message       string
	Meta          map[string]any // its shape is the autoscaler's
	EvalID        *ID
	Time          int64
	CreateIndex   uint64
}
