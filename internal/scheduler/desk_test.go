package scheduler

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/store"
)

func TestRehearsalSeesWhatIsStoredAndLeavesTheSchedulerAlone(t *testing.T) {
	w := newWorld(t)
	do := func(line string) { require.NoError(t, w.act(strings.Fields(line))) }
	fits := func(job string, s settings) bool {
		register, err := s.job(job)
		require.NoError(t, err)
		survey := w.scheduler.survey()
		state, err := w.store.Rehearse(survey.State, register)
		require.NoError(t, err)
		return len(survey.Rehearse(state, keyOf(job), w.now).Shortfalls) == 0
	}

	do("node n1")
	do("job web port=9000")
	require.True(t, w.plan())
	require.True(t, fits("web", settings{"port": "9000"}), "a job does not compete with its own plan in flight")
	w.settle()
	require.False(t, fits("api", settings{"port": "9000"}))
	require.True(t, fits("web", settings{"port": "9001"}))

	do("job api port=9000")
	do("job etl port=9001")
	w.settle()
	require.Empty(t, store.AllocsByJob.List(w.state(), keyOf("api")), "the port that a rehearsal gave up is still held")
	require.Len(t, store.AllocsByJob.List(w.state(), keyOf("etl")), 1, "the port that a rehearsal took is still free")
}
