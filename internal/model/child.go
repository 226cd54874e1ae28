package model

import (
	"maps"
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false

// IsParameterized reports whether the job can be dispatched.
func (j *JobSpec) IsParameterized() bool { return j.ParameterizedJob != nil && !j.Dispatched }

// IsScheduled reports whether the job launches children by the clock. Of a job
// that is also parameterized, only the dispatched children do.
func (j *JobSpec) IsScheduled() bool {
	return j.Periodic != nil && j.Periodic.Enabled && !j.Stop && !j.IsParameterized()
}

// Parent names the job that launched or dispatched this one, if there is one.
func (j *JobSpec) Parent() (JobKey, bool) { return JobKey{j.Namespace, j.ParentID}, j.ParentID != "" }

// Child returns a job named PARENT/suffix, which shares the parent's groups in memory.
func (j *JobSpec) Child(suffix string) JobSpec {
	child := *j
	child.ID, child.ParentID, child.DispatchIdempotencyToken = j.ID+"/"+suffix, j.ID, ""
	child.Name = child.ID
	return child
}

// BlankMeta holds an empty value for each optional key of a dispatch, which a task sees if nothing sets the key.
func (j *JobSpec) BlankMeta() map[string]string {
	if j.ParameterizedJob == nil {
		return nil
	}
	meta := map[string]string{}
	for _, key := range j.ParameterizedJob.MetaOptional {
		meta[key] = ""
	}
	return meta
}

// A Schedule is how far a periodic job's launches have come.
type Schedule struct {
	JobKey
	// Through is the time of the last launch, or before the first, when the schedule was set.
	Through Instant
	Stamp
}

// MaxPayload bounds the payload of a dispatch, in bytes.
const MaxPayload = 16 << 10

// Admit refuses the arguments of a dispatch unless they are what the job takes.
func (p *Parameterized) Admit(payload []byte, meta map[string]string) error {
	unknown := maps.Clone(meta)
	for _, key := range slices.Concat(p.MetaRequired, p.MetaOptional) {
		delete(unknown, key)
	}
	missing := slices.DeleteFunc(slices.Clone(p.MetaRequired), func(key string) bool {
		_, given := meta[key]
		return given
	})
	switch {
	case len(payload) == 0 && p.Payload == "required":
		return Invalidf("Payload is not provided but required by parameterized job")
	case len(payload) > 0 && p.Payload == "forbidden":
		return Invalidf("Payload provided but forbidden by parameterized job")
	case len(unknown) > 0:
		return Invalidf("Dispatch request included unpermitted metadata keys: [%s]", strings.Join(slices.Sorted(maps.Keys(unknown)), " "))
	case len(missing) > 0:
		return Invalidf("Dispatch did not provide required meta keys: [%s]", strings.Join(missing, " "))
	}
	return nil
}

// ParentLabels are the names and values, in turn, by which metrics tell a child job's origin. Other jobs have none.
func (j *JobSpec) ParentLabels() []string {
	if j.ParentID == "" {
		return nil
	}
	labels := []string{"parent_id", j.ParentID}
	if kind, id, ok := strings.Cut(strings.TrimPrefix(j.ID, j.ParentID+"/"), "-"); ok { // "dispatch" or "periodic"
		labels = append(labels, kind+"_id", id)
	}
	return labels
}
