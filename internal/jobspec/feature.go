package jobspec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/diag"
)

// A feature is something that a job can ask for and muster does not do.
type feature struct {
	name  string
	field string // of the job, group or task: where a message points
	note  string // what happens instead, or what the author can do

	job     func(*api.Job) bool
	group   func(*api.TaskGroup) bool
	task    func(*api.Task) bool
	names   func(*api.Task) []string        // what the task asks for, to stand for NAME in the feature's name
	network func(*api.NetworkResource) bool // of a group or a task
	service func(*api.Service) bool         // likewise
}

// A use is where a job asks for a feature.
type use struct {
	first         []diag.Step
	places, names []string
}

// reportUnsupported gives one message for each feature that the job asks for, at the first place that does.
func reportUnsupported(job *api.Job, origin *diag.Origin, report *diag.Report) {
	for i := range refused {
		if u := refused[i].find(job); u.places != nil {
			report.Errorf(origin.Find(u.first), "muster does not support %s", refused[i].explain(u))
		}
	}
	for i := range ignored {
		if u := ignored[i].find(job); u.places != nil {
			report.Warnf(origin.Find(u.first), "muster does not act on %s", ignored[i].explain(u))
		}
	}
}

func (f *feature) explain(u use) string {
	slices.Sort(u.names)
	name := strings.Replace(f.name, "NAME", strings.Join(slices.Compact(u.names), " or "), 1)
	const named = 3
	where := strings.Join(u.places[:min(named, len(u.places))], ", ")
	if len(u.places) > named {
		where += fmt.Sprintf(" and %d more", len(u.places)-named)
	}
	return fmt.Sprintf("%s (in %s): %s", name, where, f.note)
}

func (f *feature) find(job *api.Job) (u use) {
	found := func(place string, path ...diag.Step) {
		if u.places = append(u.places, place); u.first == nil {
			u.first = slices.Clone(path)
		}
	}
	if f.job != nil && f.job(job) {
		found("the job", diag.Step{Field: f.field})
	}
	for i, group := range job.TaskGroups {
		inGroup := diag.Step{Field: "TaskGroups", Index: i}
		if part, ok := f.partOf(f.group != nil && f.group(group), group.Services, group.Networks); ok {
			found(fmt.Sprintf("group %q", deref(group.Name)), inGroup, part)
		}
		for j, task := range group.Tasks {
			asks := f.task != nil && f.task(task)
			if f.names != nil {
				for _, name := range f.names(task) {
					u.names, asks = append(u.names, strconv.Quote(name)), true
				}
			}
			if part, ok := f.partOf(asks, task.Services, resources(task).Networks); ok {
				found(fmt.Sprintf("task %q", task.Name), inGroup, diag.Step{Field: "Tasks", Index: j}, part)
			}
		}
	}
	return u
}

// partOf finds what asks for the feature in a group or task: a field of its own, a service or a network.
func (f *feature) partOf(itself bool, services []*api.Service, networks []*api.NetworkResource) (diag.Step, bool) {
	switch {
	case f.service != nil:
		i := slices.IndexFunc(services, f.service)
		return diag.Step{Field: "Services", Index: i}, i >= 0
	case f.network != nil:
		i := slices.IndexFunc(networks, f.network)
		return diag.Step{Field: "Networks", Index: i}, i >= 0
	}
	return diag.Step{Field: f.field}, itself
}
