package jobspec

import (
	"fmt"
	"reflect"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/validate"
	"github.com/muster/muster/internal/model"
)

// The most that one job may hold.
const (
	maxGroups = 5_000
	maxTasks  = 10_000
)

// Compile is the one conversion from the submitted form: defaults, then
// validation. It may modify job, and the spec shares parts with it. An error is
// a model.ErrInvalid that lists every fault; see Problems.
func Compile(job *Job) (spec *model.JobSpec, warnings []string, err error) {
	return compile(job, nil)
}

func compile(job *Job, origin *diag.Origin) (*model.JobSpec, []string, error) {
	var report diag.Report
	if checkShape(job, origin, &report); report.Failed() {
		return nil, nil, report.Err()
	}
	reportUnsupported(job.Nomad(), origin, &report) // before defaults hide what the author wrote
	spec := withDefaults(job)
	validate.Job(spec, origin, &report)
	if report.Failed() {
		return nil, report.Warnings, report.Err()
	}
	return spec, report.Warnings, nil
}

// checkShape refuses a job that is not safe to walk.
func checkShape(job *Job, origin *diag.Origin, report *diag.Report) {
	if job == nil {
		report.Errorf(hcl.Range{}, "Job must be specified")
		return
	}
	if path, found := findNull(reflect.ValueOf(job)); found {
		report.Errorf(origin.Find(nil), "Job%s is null; remove the entry", path)
		return
	}
	// Names are copied into every allocation and default service name.
	name := func(text string, path ...diag.Step) {
		if len(text) > validate.MaxNameLength {
			report.Errorf(origin.Find(path), "the name %.40q... is longer than the limit of %d bytes", text, validate.MaxNameLength)
		}
	}
	name(deref(job.ID))
	name(deref(job.Name))
	tasks := 0
	for i, group := range job.TaskGroups {
		tasks += len(group.Tasks)
		name(deref(group.Name), diag.Step{Field: "TaskGroups", Index: i})
		for j, task := range group.Tasks {
			name(task.Name, diag.Step{Field: "TaskGroups", Index: i}, diag.Step{Field: "Tasks", Index: j})
		}
	}
	if len(job.TaskGroups) > maxGroups || tasks > maxTasks {
		report.Errorf(origin.Find(nil), "the job has %d groups and %d tasks; the limits are %d and %d", len(job.TaskGroups), tasks, maxGroups, maxTasks)
	}
}

// findNull looks for a null in a list or map of blocks. JSON allows one, and the client's Canonicalize panics on it.
func findNull(v reflect.Value) (path string, found bool) {
	entry := func(v reflect.Value) (string, bool) {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			return "", true
		}
		return findNull(v)
	}
	switch v.Kind() {
	case reflect.Pointer:
		return findNull(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if path, found := findNull(v.Field(i)); found {
				if field := v.Type().Field(i); !field.Anonymous {
					path = "." + field.Name + path
				}
				return path, true
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			if path, found := entry(v.Index(i)); found {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	case reflect.Map:
		if v.Len() == 0 || v.Type().Elem().Kind() != reflect.Pointer {
			break
		}
		for entries := v.MapRange(); entries.Next(); {
			if path, found := entry(entries.Value()); found {
				return fmt.Sprintf("[%q]%s", entries.Key(), path), true
			}
		}
	}
	return "", false
}
