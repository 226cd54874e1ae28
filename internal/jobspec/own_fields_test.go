package jobspec_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
)

func TestOwnFieldsSurviveJSON(t *testing.T) {
	const task = "task \"t\" {\n driver = \"raw_exec\"\n config { command = \"x\" }\n}\n"
	compile := func(text string) *model.JobSpec {
		encoded, err := json.Marshal(parse(t, source(text)).Job)
		require.NoError(t, err)
		again := parse(t, source(string(encoded)))
		require.Empty(t, again.Warnings)
		spec, _, err := jobspec.Compile(again.Job)
		require.NoError(t, err)
		return spec
	}

	web := compile(`job "web" {
		depends_on "db" { condition = "healthy" }
		migrate { start_before_stop = true }
		group "inherits" {` + "\n" + task + `}
		group "tunes" {
			migrate { max_parallel = 2 }` + "\n" + task + `}
		group "declines" {
			migrate { start_before_stop = false }` + "\n" + task + `}
	}`)
	require.Equal(t, []model.Dependency{{Job: "db", Condition: "healthy"}}, web.DependsOn)
	require.True(t, web.Group("inherits").Migrate.StartBeforeStop)
	require.True(t, web.Group("tunes").Migrate.StartBeforeStop)
	require.Equal(t, 2, web.Group("tunes").Migrate.MaxParallel)
	require.False(t, web.Group("declines").Migrate.StartBeforeStop)

	train := compile(`job "train" {
		type = "batch"
		gang = true
		parameterized { max_running = 3 }` + "\n" + task + `}`)
	require.True(t, train.Gang)
	require.Equal(t, 3, train.ParameterizedJob.MaxRunning)
}
