//go:build linux

package node_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func deployed(minTime, deadline time.Duration, tasks ...*model.Task) *model.Alloc {
	alloc := newAlloc(model.Service, tasks...)
	alloc.Deployment = model.NewID()
	alloc.TaskGroup().Update = &model.UpdateStrategy{HealthCheck: "checks", MinHealthyTime: minTime, HealthyDeadline: deadline}
	return alloc
}

func (r *rig) verdict(alloc *model.Alloc) model.AllocReport {
	r.t.Helper()
	r.assign(alloc)
	return r.awaitReport(alloc, func(got model.AllocReport) bool {
		return got.Deployment == alloc.Deployment && got.Health != model.HealthUnset
	})
}

func TestHealthIsSettledOncePerDeployment(t *testing.T) {
	r := startRig(t)
	said := r.line()
	tasks := []*model.Task{
		shell("t", "echo $$ > %s; exec sleep 1d", said),
		hooked(shell("pre", "true"), "prestart", false), hooked(shell("post", "true"), "poststop", false),
	}
	alloc := deployed(50*time.Millisecond, time.Hour, tasks...)
	report := r.verdict(alloc)
	require.Equal(t, model.Healthy, report.Health)
	require.GreaterOrEqual(t, model.Now(), report.Tasks[0].StartedAt.Add(50*time.Millisecond))

	next := deployed(time.Hour, 2*time.Hour, tasks...)
	alloc.Job, alloc.Deployment = next.Job, next.Deployment
	r.assign(alloc)
	report = r.awaitReport(alloc, func(got model.AllocReport) bool { return got.Deployment == next.Deployment })
	require.Equal(t, model.HealthUnset, report.Health)

	next = deployed(0, time.Hour, tasks...)
	alloc.Job, alloc.Deployment = next.Job, next.Deployment
	require.Equal(t, model.Healthy, r.verdict(alloc).Health)
	r.stop()
	said.process().kill(t)
	r.start()
	require.Equal(t, model.Healthy, r.awaitStatus(alloc, model.AllocFailed).Health)
}

func TestUnhealthy(t *testing.T) {
	r := startRig(t)
	idle := func(name string) *model.Task { return shell(name, "exec sleep 1d") }
	for want, alloc := range map[string]*model.Alloc{
		"Unhealthy because of failed task":             deployed(time.Hour, 2*time.Hour, shell("t", "exit 1"), idle("other")),
		"Task not running by healthy_deadline of 50ms": deployed(0, 50*time.Millisecond, idle("t"), hooked(idle("pre"), "prestart", false)),
	} {
		report := r.verdict(alloc)
		require.Equal(t, model.Unhealthy, report.Health)
		require.Equal(t, want, lastEvent(t, report.Tasks[0], "Alloc Unhealthy").Message)
	}
}

func TestTaskThatDiedUnwatchedIsNotHealthy(t *testing.T) {
	r := startRig(t)
	said := r.line()
	alloc := deployed(time.Hour, 2*time.Hour, shell("t", "echo $$ > %s; exec sleep 1d", said))
	r.run(alloc, model.AllocRunning)
	r.stop()
	said.process().kill(t)
	r.start()
	require.Equal(t, model.Unhealthy, r.awaitStatus(alloc, model.AllocFailed).Health)
}

func TestWhoIsJudged(t *testing.T) {
	r := startRig(t)
	manual, plain := deployed(0, time.Hour, shell("t", "exit 1")), newAlloc(model.Service, shell("t", "exec sleep 1d"))
	manual.TaskGroup().Update.HealthCheck = "manual"
	require.Equal(t, model.HealthUnset, r.run(manual, model.AllocFailed).Health)
	plain.TaskGroup().Migrate = &model.MigrateStrategy{HealthyDeadline: time.Hour}
	require.Equal(t, model.Healthy, r.verdict(plain).Health)
}
