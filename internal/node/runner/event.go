package runner

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// note adds an event, whose details are pairs of key and value. Earlier
// situations and reports share the old list, so it makes a new one.
func note(t *state.Task, kind, message string, details ...string) {
	byKey := map[string]string{}
	for pair := range slices.Chunk(details, 2) {
		byKey[pair[0]] = shorten(pair[1])
	}
	event := model.TaskEvent{Type: kind, Time: model.Now(), Message: shorten(message), Details: model.NewLabels(byKey)}
	kept := t.State.Events[max(0, len(t.State.Events)+1-model.MaxTaskEvents):]
	t.State.Events = slices.Concat(kept, []model.TaskEvent{event})
}

// shorten bounds text that may quote the job, since every event goes into the servers' log.
func shorten(text string) string {
	if len(text) <= 1024 {
		return text
	}
	return fmt.Sprintf("%.1024s", text)
}

func (c *cause) note(t *state.Task) {
	t.State.Failed = t.State.Failed || c.fails
	if c.event != "" {
		note(t, c.event, c.message, c.details...)
	}
}

func noteExit(t *state.Task, exit driver.Exit) {
	why := exit.Reason
	switch {
	case why != "":
	case exit.OOMKilled:
		why = "OOM Killed"
	case exit.Unknown && exit.Interrupted:
		why = "the machine restarted"
	case exit.Unknown:
		why = "the exit code is unknown, as the task outlived the supervisor that started it"
	}
	if exit.Unknown {
		exit.Code = -1
	}
	message := fmt.Sprint("Exit Code: ", exit.Code)
	details := []string{"exit_code", strconv.Itoa(exit.Code), "signal", strconv.Itoa(int(exit.Signal)), "oom_killed", strconv.FormatBool(exit.OOMKilled)}
	if exit.Signal != 0 {
		message += fmt.Sprint(", Signal: ", int(exit.Signal))
	}
	if why != "" {
		message, details = message+fmt.Sprintf(", Exit Message: %q", why), append(details, "exit_message", why)
	}
	note(t, "Terminated", message, details...)
	backdate(t, exit.Time)
}

// backdate gives the last event the time at which it happened, which the agent hears of later.
func backdate(t *state.Task, to time.Time) { t.State.Events[len(t.State.Events)-1].Time = model.At(to) }

func noteShutdownDelay(t *state.Task, delay time.Duration) {
	note(t, "Waiting for shutdown delay", fmt.Sprintf("Waiting for shutdown_delay of %v before killing the task.", delay))
}
