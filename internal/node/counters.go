package node

import (
	"github.com/muster/muster/internal/model"
)

// taskCounters are what has become of a task so far. Like counters that were never raised, zeros are left out.
// They follow from its state, so they last as long as the node keeps the allocation, across restarts of the agent.
func taskCounters(task model.TaskState, report func(name string, value float64)) {
	counts := map[string]uint64{"restart": task.Restarts, "running": task.Restarts}
	if task.StartedAt != 0 {
		counts["running"]++
	}
	if task.Failed {
		counts["failed"]++
	} else if task.State == model.TaskDead {
		counts["complete"]++
	}
	for _, event := range task.Events {
		if event.Details["oom_killed"] == "true" {
			counts["oom_killed"]++
		}
	}
	for name, count := range counts {
		if count > 0 {
			report("client.allocs."+name, float64(count))
		}
	}
}
