//go:build linux

package node_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func (r *rig) awaitRunning(alloc *model.Alloc, task int, restarts uint64) model.AllocReport {
	r.t.Helper()
	return r.awaitReport(alloc, func(got model.AllocReport) bool {
		return got.Tasks[task].State == model.TaskRunning && got.Tasks[task].Restarts == restarts
	})
}

func TestRestartOnRequest(t *testing.T) {
	r := startRig(t)
	said := r.line()
	alloc := newAlloc(model.Service, // whose policy allows no restart
		shell("t", "echo main > %s; exec sleep 1d", said), hooked(shell("pre", "echo pre > %s", said), "prestart", false),
		hooked(shell("side", "exec sleep 1d"), "prestart", true), hooked(shell("post", "echo post > %s", said), "poststop", false))
	r.assign(alloc)
	require.Equal(t, []string{"pre", "main"}, []string{said.hear(), said.hear()})
	r.awaitRunning(alloc, 0, 0)

	require.ErrorContains(t, r.node.Restart(t.Context(), alloc.ID, "pre", false), "Task not running")
	require.ErrorContains(t, r.node.Restart(t.Context(), alloc.ID, "nope", false), "Task not found")
	require.NoError(t, r.node.Restart(t.Context(), alloc.ID, "t", false))
	require.Equal(t, "main", said.hear())
	report := r.awaitRunning(alloc, 0, 1)
	require.Equal(t, []string{"Restart Signaled", "Terminated", "Restarting", "Started"}, kinds(report.Tasks[0])[3:])
	require.Zero(t, report.Tasks[2].Restarts)

	require.NoError(t, r.node.Restart(t.Context(), alloc.ID, "", false))
	require.Equal(t, "main", said.hear())
	r.awaitRunning(alloc, 0, 2)
	r.awaitRunning(alloc, 2, 1)

	r.stop()
	r.start()
	require.NoError(t, r.node.Restart(t.Context(), alloc.ID, "", true))
	require.Equal(t, []string{"pre", "main"}, []string{said.hear(), said.hear()})
	report = r.awaitRunning(alloc, 0, 3)
	require.EqualValues(t, 2, report.Tasks[2].Restarts)

	r.halt(alloc)
	require.Equal(t, "post", said.hear())
	r.awaitStatus(alloc, model.AllocComplete)
	require.ErrorContains(t, r.node.Restart(t.Context(), alloc.ID, "", true), "should not run")
}

func TestStopOvertakesARestart(t *testing.T) {
	r := startRig(t)
	task := shell("t", "exec sleep 1d")
	task.ShutdownDelay = time.Hour
	alloc := newAlloc(model.Service, task)
	r.run(alloc, model.AllocRunning)
	restarted := make(chan error)
	go func() { restarted <- r.node.Restart(t.Context(), alloc.ID, "", false) }()
	r.awaitEvent(alloc, 0, "Waiting for shutdown delay")
	alloc.Transition = model.NoShutdownDelay
	r.halt(alloc)
	require.Zero(t, r.awaitStatus(alloc, model.AllocComplete).Tasks[0].Restarts)
	require.NoError(t, <-restarted)
}

func TestSignalReachesTheFirstProcessAlone(t *testing.T) {
	r := startRig(t)
	said := r.line()
	alloc := newAlloc(model.Service, shell("t", "trap 'echo hup > %[1]s' HUP; sleep 1d & echo $! > %[1]s; while :; do wait; done", said))
	r.run(alloc, model.AllocRunning)
	child := said.process()
	require.ErrorContains(t, r.node.Signal(t.Context(), alloc.ID, "", "SIGNOPE"), "not a signal")
	for _, name := range []string{"SIGHUP", "hup"} {
		require.NoError(t, r.node.Signal(t.Context(), alloc.ID, "", name))
		require.Equal(t, "hup", said.hear())
		r.stop()
		r.start()
	}
	require.False(t, child.gone())
	r.awaitEvent(alloc, 0, "Signaling")
}

func TestEvictionWithoutShutdownDelay(t *testing.T) {
	r := startRig(t)
	task := shell("t", "exec sleep 1d")
	alloc := newAlloc(model.System, task)
	task.ShutdownDelay, alloc.TaskGroup().ShutdownDelay = time.Hour, new(time.Hour)
	r.run(alloc, model.AllocRunning)
	alloc.Desired, alloc.Transition = model.DesiredEvict, model.NoShutdownDelay
	require.NotContains(t, kinds(r.run(alloc, model.AllocComplete).Tasks[0]), "Waiting for shutdown delay")
}

func TestWhichJobTypesMayEnd(t *testing.T) {
	r := startRig(t)
	for kind, restarts := range map[model.JobType]uint64{model.System: 1, model.SysBatch: 0} {
		task := shell("t", "true")
		task.RestartPolicy.Attempts = 1
		alloc := newAlloc(kind, task)
		r.assign(alloc)
		state := r.awaitReport(alloc, func(got model.AllocReport) bool { return got.Status.Terminal() }).Tasks[0]
		require.Equal(t, restarts, state.Restarts)
		require.Equal(t, kind == model.System, state.Failed)
		require.Less(t, lastEvent(t, state, "Started").Time, lastEvent(t, state, "Terminated").Time)
	}
}

func TestMaxRunDuration(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Batch, shell("t", "exec sleep 1d"), hooked(shell("post", "true"), "poststop", false))
	alloc.TaskGroup().MaxRunDuration = new(time.Hour)
	r.run(alloc, model.AllocRunning)
	alloc.Job = newAlloc(model.Batch, alloc.TaskGroup().Tasks...).Job
	alloc.TaskGroup().MaxRunDuration = new(50 * time.Millisecond)
	report := r.run(alloc, model.AllocComplete)
	require.Subset(t, kinds(report.Tasks[0]), []string{"Max Run Duration Exceeded", "Killed"})
	require.Zero(t, report.Tasks[1].StartedAt)
}

func TestStopOnClientAfter(t *testing.T) {
	r := startRig(t)
	said := r.line()
	alloc, other := newAlloc(model.Batch, shell("t", "echo $$ > %s; exec sleep 1d", said)), newAlloc(model.Service, shell("t", "echo $$ > %s; exec sleep 1d", said))
	alloc.TaskGroup().Disconnect = &model.Disconnect{StopOnClientAfter: new(time.Millisecond)}
	r.run(alloc, model.AllocRunning)
	task := said.process()
	r.run(other, model.AllocRunning)
	bystander := said.process()
	require.False(t, task.gone(), "the time counts only once a heartbeat is missed")

	r.offline(func() { require.True(t, task.endsWithin(patience)) })
	require.Contains(t, kinds(r.awaitStatus(alloc, model.AllocFailed).Tasks[0]), "Disconnected")
	require.False(t, bystander.gone())
}

// offline restarts the node with no server for the length of a call.
func (r *rig) offline(meanwhile func()) {
	servers := r.config.Link.Servers
	r.stop()
	r.config.Link.Servers = nil
	r.start()
	meanwhile()
	r.stop()
	r.config.Link.Servers = servers
	r.start()
}

func TestUnknownAllocationIsReportedAgain(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Service, shell("t", "exec sleep 1d"))
	r.run(alloc, model.AllocRunning)
	alloc.Status, alloc.UnknownSince = model.AllocUnknown, model.Now()
	r.assign(alloc)
	report := r.awaitEvent(alloc, 0, "Reconnected")
	require.Equal(t, model.AllocRunning, report.Status)
	require.Zero(t, report.Tasks[0].Restarts)
}
