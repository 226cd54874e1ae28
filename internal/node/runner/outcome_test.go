package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

func TestRestartPolicy(t *testing.T) {
	const never = -1
	type failure struct{ at, delay int } // in seconds since the first start
	for name, c := range map[string]struct {
		attempts int
		mode     string
		luck     float64
		failures []failure
	}{
		"fails once the attempts are spent": {2, "fail", 0, []failure{{1, 8}, {10, 8}, {20, never}}},
		"no attempts":                       {0, "fail", 0, []failure{{1, never}}},
		"a new interval has new attempts":   {1, "fail", 0, []failure{{50, 8}, {60, 8}, {119, never}}},
		"delay waits out the interval":      {1, "delay", 0, []failure{{1, 8}, {15, 45}, {61, 8}, {70, 51}}},
		"jitter adds at most a quarter":     {1, "fail", 1, []failure{{1, 10}}},
	} {
		t.Run(name, func(t *testing.T) {
			policy := model.RestartPolicy{Attempts: c.attempts, Interval: time.Minute, Delay: 8 * time.Second, Mode: c.mode}
			task := state.Task{State: model.TaskState{StartedAt: 1}}
			for _, f := range c.failures {
				delay, reason, ok := nextRestart(&task, policy, model.Instant(1).Add(time.Duration(f.at)*time.Second), c.luck)
				require.Equal(t, f.delay != never, ok, reason)
				require.EqualValues(t, max(0, f.delay), delay/time.Second)
			}
		})
	}
}
