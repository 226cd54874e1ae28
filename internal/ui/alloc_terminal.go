package ui

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
)

// execPages are Nomad's addresses of its terminal.
func execPages() []page {
	return []page{
		{Path: "/ui/exec/{job}", Allow: mayReadJob, Show: toTerminal},
		{Path: "/ui/exec/{job}/{rest...}", Allow: mayReadJob, Show: toTerminal},
	}
}

// toTerminal leads to the newest running allocation of those that the address allows.
func toTerminal(v *visit) (view, error) {
	job, err := v.job()
	if err != nil {
		return view{}, err
	}
	group, task, _ := strings.Cut(v.PathValue("rest"), "/")
	allocs := slices.DeleteFunc(v.allocsOf(job), func(a *model.Alloc) bool {
		return a.Status != model.AllocRunning || group != "" && a.Group != group || !strings.HasPrefix(a.ID.String(), v.Query.Get("allocation"))
	})
	if len(allocs) == 0 {
		return view{}, model.NotFoundf("No such allocation of %s is running.", job.ID)
	}
	return view{}, movedTo(allocURL(slices.MinFunc(allocs, compareAllocs).ID) + "/terminal?task=" + url.QueryEscape(task))
}

// mayEnter adds to the gate what the node asks for a task that is not isolated.
func (v *visit) mayEnter(a *model.Alloc) func(*model.Task) bool {
	return func(task *model.Task) bool {
		return task.Driver != "raw_exec" || v.Grant.In(a.Job.Namespace, acl.AllocNodeExec)
	}
}

type terminal struct {
	taskView
	Actions []taskAction
}

// A taskAction is a command that the job file has named. Words is a JSON array.
type taskAction struct{ Name, Line, Words string }

func readTerminal(v *visit, a *model.Alloc) (terminal, error) {
	may := v.mayEnter(a)
	tasks := slices.DeleteFunc(slices.Clone(a.TaskGroup().Tasks), func(t *model.Task) bool { return !may(t) })
	if len(tasks) == 0 {
		return terminal{}, model.ErrForbidden
	}
	t := terminal{taskView: v.chooseTask(a, tasks)}
	chosen := tasks[slices.IndexFunc(tasks, func(task *model.Task) bool { return task.Name == t.Task.Name })]
	for _, action := range chosen.Actions {
		words := append([]string{action.Command}, action.Args...)
		text, err := json.Marshal(words, model.JSON)
		if err != nil {
			return t, err
		}
		t.Actions = append(t.Actions, taskAction{action.Name, strings.Join(words, " "), string(text)})
	}
	return t, nil
}
