package model

import "strings"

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
