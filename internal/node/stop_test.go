//go:build linux

package node_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

// daemon leaves its parent, session, environment and output behind, and says its PID.
const daemon = `(setsid env -i /bin/sh -c 'echo $$ > %[1]s; exec /bin/sleep 1d' </dev/null >/dev/null 2>&1 &)`

func TestLeftoversEndWithTheirOwnTask(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	r.assign(newAlloc(model.Service, shell("t", daemon+"; exec sleep 1d", said)))
	neighbours := said.process()

	alloc := newAlloc(model.Batch, shell("t", daemon+"; read x < %s", said, proceed))
	r.assign(alloc)
	own := said.process()
	proceed.say()
	r.awaitStatus(alloc, model.AllocComplete)
	require.True(t, own.gone())
	require.False(t, neighbours.gone())
}

func TestKillSignalReachesTheWholeTree(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	task := shell("t", `(setsid sh -c 'trap "echo stopping > %s; read x < %s; echo clean; exit" TERM; echo $$ > %[1]s; while :; do sleep 1d & wait; done' &)
		exec sleep 1d`, said, proceed)
	task.KillSignal = "SIGTERM"
	alloc := newAlloc(model.Service, task)
	r.assign(alloc)
	child := said.process()
	r.halt(alloc)
	require.Equal(t, "stopping", said.hear())
	proceed.say()
	state := r.awaitStatus(alloc, model.AllocComplete).Tasks[0]
	require.Equal(t, "15", lastEvent(t, state, "Terminated").Details.Get("signal"))
	require.Equal(t, "clean\n", r.stdout(alloc, "t"), "a child keeps its time after its parent has gone")
	require.True(t, child.gone())
}

func TestUpdateInPlaceThenKillAtTheTimeout(t *testing.T) {
	r := startRig(t)
	said := r.line()
	stubborn := func() *model.Task { return shell("t", "trap '' INT; "+daemon+"; exec sleep 1d", said) }
	alloc := newAlloc(model.Service, stubborn())
	r.assign(alloc)
	child := said.process()

	task := stubborn()
	task.KillTimeout, task.ShutdownDelay = time.Millisecond, 20*time.Millisecond
	alloc.Job = newAlloc(model.Service, task).Job
	alloc.TaskGroup().ShutdownDelay = new(30 * time.Millisecond)
	r.assign(alloc)
	asked := model.Now()
	r.halt(alloc)
	state := r.awaitStatus(alloc, model.AllocComplete).Tasks[0]
	require.Zero(t, state.Restarts)
	require.Equal(t, "1ms", lastEvent(t, state, "Killing").Details.Get("kill_timeout"))
	require.Equal(t, "Exit Code: 137, Signal: 9", lastEvent(t, state, "Terminated").Message)
	require.GreaterOrEqual(t, lastEvent(t, state, "Terminated").Time, asked.Add(50*time.Millisecond), "both delays pass first")
	require.True(t, child.gone())
}

func TestStoppedOnArrival(t *testing.T) {
	r := startRig(t)
	stopped := newAlloc(model.Batch, shell("t", "true"), hooked(shell("post", "true"), "poststop", false))
	lost := newAlloc(model.Batch, shell("t", "true"))
	stopped.Desired, lost.Status = model.DesiredStop, model.AllocLost
	r.assign(lost)
	for _, task := range r.run(stopped, model.AllocComplete).Tasks {
		require.Equal(t, []string{"Received"}, kinds(task))
	}
	r.stop()
	require.NoDirExists(t, filepath.Join(r.config.AllocDir, lost.ID.String()))
	require.NoFileExists(t, filepath.Join(r.journal(), "socket"), "an idle node has no supervisor")
}

func TestLostAllocationIsStopped(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Service, shell("t", "exec sleep 1d"))
	r.run(alloc, model.AllocRunning)
	alloc.Status = model.AllocLost
	r.run(alloc, model.AllocComplete)
}

func TestRemovedAllocationLeavesNothing(t *testing.T) {
	r := startRig(t)
	said := r.line()
	alloc := newAlloc(model.Service, shell("t", "mkdir -p a/b; chmod 500 a; ln -s %s out; echo $$ > %s; exec sleep 1d", r.dir, said))
	r.assign(alloc)
	task := said.process()
	r.change(func() { delete(r.allocs, alloc.ID) })
	r.node.Assign(nil, []model.ID{alloc.ID})
	require.Empty(t, r.node.Held())
	require.Eventually(t, func() bool { return r.node.NumAllocs() == 0 }, patience, time.Millisecond)
	require.True(t, task.gone())
	require.NoDirExists(t, filepath.Join(r.config.AllocDir, alloc.ID.String()))
	r.stop()
	r.start()
	require.Zero(t, r.node.NumAllocs())
}

func TestSuccessorWaitsForItsPlace(t *testing.T) {
	for name, contend := range map[string]func(old, next *model.Alloc){
		"previous": func(old, next *model.Alloc) { next.Previous = old.ID },
		"memory":   func(_, next *model.Alloc) { next.TaskGroup().Tasks[0].Resources.MemoryMB = 100000 },
		"port": func(old, next *model.Alloc) {
			for _, alloc := range []*model.Alloc{old, next} {
				alloc.TaskGroup().Networks = []model.Network{{ReservedPorts: []model.Port{{Label: "http", Value: 80}}}}
				alloc.Ports = []model.Address{{IP: "127.0.0.1", Port: 80}}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t)
			said, proceed := r.line(), r.line()
			old := newAlloc(model.Service, shell("t", "trap '' INT; echo > %s; read x < %s", said, proceed))
			next, unrelated := newAlloc(model.Batch, shell("t", "true")), newAlloc(model.Batch, shell("t", "true"))
			contend(old, next)
			r.assign(old)
			said.hear()
			old.Desired = model.DesiredStop
			r.assign(next, old)
			waiting := r.awaitEvent(next, 0, "Task Setup").Tasks[0]
			require.Contains(t, lastEvent(t, waiting, "Task Setup").Message, name)
			r.run(unrelated, model.AllocComplete)
			r.awaitEvent(old, 0, "Killing")
			proceed.say()
			require.Less(t, r.awaitStatus(old, model.AllocComplete).Tasks[0].FinishedAt, r.awaitStatus(next, model.AllocComplete).Tasks[0].StartedAt)
		})
	}
}
