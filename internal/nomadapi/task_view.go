package nomadapi

import (
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

type taskStateView struct {
	State                              string
	Failed                             bool
	Restarts                           uint64
	LastRestart, StartedAt, FinishedAt model.Instant
	Events                             []api.TaskEvent
	Paused                             string // never
}

func newTaskStates(tasks []model.TaskState) map[string]taskStateView {
	if len(tasks) == 0 {
		return nil
	}
	views := make(map[string]taskStateView, len(tasks))
	for _, task := range tasks {
		events := make([]api.TaskEvent, len(task.Events))
		for i, event := range task.Events {
			events[i] = newTaskEvent(event)
		}
		views[task.Name] = taskStateView{task.State, task.Failed, task.Restarts, task.LastRestart, task.StartedAt, task.FinishedAt, events, ""}
	}
	return views
}

var noDetails = map[string]string{}

// newTaskEvent repeats the details in the fields where older clients look for them.
func newTaskEvent(event model.TaskEvent) api.TaskEvent {
	view := api.TaskEvent{Type: event.Type, Time: int64(event.Time), DisplayMessage: event.Message, Details: noDetails}
	if len(event.Details) > 0 {
		view.Details = event.Details.Map()
	}
	for key, value := range event.Details.All() {
		switch key {
		case "message", "exit_message":
			view.Message = value
		case "exit_code":
			view.ExitCode, _ = strconv.Atoi(value)
		case "signal":
			view.Signal, _ = strconv.Atoi(value)
		case "start_delay":
			view.StartDelay, _ = strconv.ParseInt(value, 10, 64)
		case "kill_timeout":
			view.KillTimeout, _ = time.ParseDuration(value)
		case "fails_task":
			view.FailsTask = value == "true"
		case "restart_reason":
			view.RestartReason = value
		case "kill_reason":
			view.KillReason = value
		case "setup_error":
			view.SetupError = value
		case "driver_error":
			view.DriverError = value
		case "validation_error":
			view.ValidationError = value
		case "failed_sibling":
			view.FailedSibling = value
		}
	}
	return view
}
