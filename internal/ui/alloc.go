package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func allocPages() []page {
	somewhere := like(nomad("GET /v1/allocations?namespace=*"))
	return []page{
		{Path: "/ui/allocations/{alloc}", Allow: somewhere, Show: ofAlloc("alloc", allocCall, readAlloc)},
		{Path: "/ui/allocations/{alloc}/logs", Allow: somewhere, Show: ofAlloc("logs", logsCall, readLogs)},
		{Path: "/ui/allocations/{alloc}/fs/{path...}", Allow: somewhere, Show: ofAlloc("files", filesCall, readFiles)},
		{Path: "/ui/allocations/{alloc}/terminal", Allow: somewhere, Show: ofAlloc("terminal", execCall, readTerminal)},
		{Path: "/ui/allocations/{alloc}/{rest...}", Allow: anybody, Show: fromTaskPage},
	}
}

func allocCall(id model.ID) call { return nomad("GET /v1/allocation/%s", id) }
func logsCall(id model.ID) call  { return nomad("GET /v1/client/fs/logs/%s", id) }
func filesCall(id model.ID) call { return nomad("GET /v1/client/fs/ls/%s", id) }
func execCall(id model.ID) call  { return nomad("GET /v1/client/allocation/%s/exec", id) }

func signalCall(id string) call { return nomad("PUT /v1/client/allocation/%s/signal", id) }

func allocForms() []form { return []form{{"signal", signalTask}} }

func signalTask(s *submission) (outcome, error) {
	request := api.AllocSignalRequest{Task: s.Get("task"), Signal: strings.ToUpper(strings.TrimSpace(s.Get("signal")))}
	return outcome{Toast: fmt.Sprintf("Sent %s to %s", request.Signal, request.Task)}, s.Ask(signalCall(s.Get("alloc")), request, nil)
}

// fromTaskPage follows Nomad's links to a task, its logs and its files.
func fromTaskPage(v *visit) (view, error) {
	base := "/ui/allocations/" + escape(v.PathValue("alloc"))
	task, rest, _ := strings.Cut(v.PathValue("rest"), "/")
	switch tab, path, _ := strings.Cut(rest, "/"); tab {
	case "logs":
		return view{}, movedTo(base + "/logs?task=" + escape(task))
	case "fs":
		return view{}, movedTo(base + "/fs/" + escapeSegments(task+"/"+path))
	}
	return view{}, movedTo(base)
}

// ofAlloc shows one of an allocation's tabs to whoever may read it and make the tab's call.
func ofAlloc[Data any](template string, needs func(model.ID) call, read func(*visit, *model.Alloc) (Data, error)) func(*visit) (view, error) {
	return show(template, func(v *visit) (data Data, _ error) {
		a, err := byPrefix(v.State, store.Allocs, "allocation", v.PathValue("alloc"))
		if err != nil {
			return data, err
		}
		if err := cmp.Or(v.Check(allocCall(a.ID)), v.Check(needs(a.ID))); err != nil {
			return data, err
		}
		v.allocHead(a, template)
		return read(v, a)
	})
}

func (v *visit) allocHead(a *model.Alloc, template string) {
	crumbs := append(v.jobCrumbs(&a.Job.JobSpec), link{Label: a.Job.ID, URL: jobURL(a.Job.Key())})
	v.Head = head{Crumbs: crumbs, Title: a.Name(), Mark: allocMark(a)}
	tab := func(label, path, name string, offered bool) {
		if offered {
			v.tabs(link{label, allocURL(a.ID) + path, name == template})
		}
	}
	tab("Overview", "", "alloc", true)
	tab("Logs", "/logs", "logs", v.May(logsCall(a.ID)))
	tab("Files", "/fs/", "files", v.May(filesCall(a.ID)))
	tab("Terminal", "/terminal", "terminal", v.May(execCall(a.ID)) && slices.ContainsFunc(a.TaskGroup().Tasks, v.mayEnter(a)))
	v.offerAllocActions(a)
}

func (v *visit) offerAllocActions(a *model.Alloc) {
	if !a.Live() {
		return
	}
	if a.Status == model.AllocRunning {
		v.offer(button{
			Label: "Restart", Icon: "rotate-cw", Call: nomad("PUT /v1/client/allocation/%s/restart", a.ID), Done: "Restarted",
			Confirm: fmt.Sprintf("This restarts the running tasks of %s, on the same node.", a.Name()),
		})
	}
	v.offer(button{
		Label: "Stop", Icon: "square", Danger: true, Call: nomad("PUT /v1/allocation/%s/stop", a.ID), Done: "Stopping",
		Confirm: fmt.Sprintf("This stops %s. The scheduler places another in its stead.", a.Name()),
	})
}

type allocOverview struct {
	allocRow
	TaskRows []taskRow
	Bound    []model.BoundPort
	Timeline []*taskMoment
}

type taskRow struct {
	*model.Task
	State           model.TaskState
	Mark            mark
	Logs            string
	Restart, Signal *button
}

type taskMoment struct {
	model.TaskEvent
	Task string
	Tone tone
}

func readAlloc(v *visit, a *model.Alloc) (allocOverview, error) {
	o := allocOverview{allocRow: v.allocRows()(a), Bound: slices.Collect(a.BoundPorts())}
	for i, task := range a.TaskGroup().Tasks {
		row := taskRow{Task: task, State: taskState(a, task.Name)}
		if row.Mark = markOfWord(row.State.State); row.State.Failed {
			row.Mark = mark{bad, "failed"}
		}
		if v.May(logsCall(a.ID)) {
			row.Logs = allocURL(a.ID) + "/logs?task=" + escape(task.Name)
		}
		if a.Live() && row.State.State == model.TaskRunning && len(a.Tasks) > 1 {
			row.Restart = v.allowed(button{
				Label: "Restart", Call: nomad("PUT /v1/client/allocation/%s/restart", a.ID), Body: api.AllocationRestartRequest{TaskName: task.Name},
				Confirm: fmt.Sprintf("This restarts the task %s alone.", task.Name), Done: "Restarted " + task.Name,
			})
		}
		if a.Live() && row.State.State == model.TaskRunning {
			row.Signal = v.allowed(button{Label: "Signal", Dialog: fmt.Sprint("signal-", i), Call: signalCall(a.ID.String())})
		}
		for _, event := range slices.Backward(row.State.Events) {
			o.Timeline = append(o.Timeline, &taskMoment{event, task.Name, toneOf(event)})
		}
		o.TaskRows = append(o.TaskRows, row)
	}
	slices.SortStableFunc(o.Timeline, func(a, b *taskMoment) int { return cmp.Compare(b.Time, a.Time) })
	return o, nil
}

func taskState(a *model.Alloc, name string) model.TaskState {
	if i := slices.IndexFunc(a.Tasks, func(t model.TaskState) bool { return t.Name == name }); i >= 0 {
		return a.Tasks[i]
	}
	return model.TaskState{Name: name, State: model.TaskPending}
}

func toneOf(event model.TaskEvent) tone {
	switch {
	case event.Type == "Started":
		return good
	case strings.Contains(event.Type, "Fail"), event.Type == "Not Restarting", event.Type == "Alloc Unhealthy", event.Details.Get("oom_killed") == "true":
		return bad
	case event.Type == "Terminated" && event.Details.Get("exit_code") != "0", event.Type == "Restarting":
		return warn
	}
	return idle
}

// A taskView is a tab about one of an allocation's tasks.
type taskView struct {
	Alloc   model.ID
	Task    model.TaskState
	Tasks   []link
	Streams []link
	Stream  string
}

// chooseTask takes the one in the address, or else the first that is neither a sidecar nor a hook.
func (v *visit) chooseTask(a *model.Alloc, among []*model.Task) taskView {
	i := slices.IndexFunc(among, func(t *model.Task) bool { return t.Name == v.Query.Get("task") })
	if i < 0 {
		i = max(0, slices.IndexFunc(among, func(t *model.Task) bool { return t.Lifecycle == nil }))
	}
	t := taskView{Alloc: a.ID, Task: taskState(a, among[i].Name)}
	for _, task := range among {
		t.Tasks = append(t.Tasks, link{task.Name, v.with("task", task.Name), task == among[i]})
	}
	return t
}

func readLogs(v *visit, a *model.Alloc) (taskView, error) {
	t := v.chooseTask(a, a.TaskGroup().Tasks)
	if t.Stream = "stdout"; v.Query.Get("type") == "stderr" {
		t.Stream = "stderr"
	}
	for _, stream := range []string{"stdout", "stderr"} {
		t.Streams = append(t.Streams, link{stream, v.with("type", stream), stream == t.Stream})
	}
	return t, nil
}
