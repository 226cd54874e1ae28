//go:build linux

package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/nodelink"
)

// introduce says the PIDs of the task and of its supervisor.
const introduce = `echo $$ > %[1]s; echo $PPID > %[1]s; `

func TestExitWhileTheAgentIsDead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	kill := r.spawn(false)
	said, proceed := r.line(), r.line()
	alloc := newAlloc(model.Batch, shell("t", introduce+"echo before; read x < %s; echo after; exit 7", said, proceed))
	r.assign(alloc)
	_, supervisor := said.process(), said.process()
	r.await(func() bool { return len(r.hellos) == 1 })
	kill()
	proceed.say()
	require.True(t, supervisor.endsWithin(patience), "with no task and no agent it has no reason to stay")

	r.start()
	task := r.awaitStatus(alloc, model.AllocFailed).Tasks[0]
	require.Equal(t, "7", lastEvent(t, task, "Terminated").Details.Get("exit_code"))
	require.Equal(t, "before\nafter\n", r.stdout(alloc, "t"))
	r.await(func() bool { return len(r.hellos) > 1 })
	require.Equal(t, r.hellos[0].Fingerprint, r.node.Fingerprint())
	require.Equal(t, r.hellos[0].Secret, r.hellos[1].Secret)
}

func TestAgentCrashesNeitherLoseNorDoubleTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	said := r.line()
	var allocs []*model.Alloc
	for range 8 {
		kill := r.spawn(false)
		for range 5 {
			allocs = append(allocs, newAlloc(model.Batch, shell("t", "echo ran; echo > %s", said)))
			r.assign(allocs[len(allocs)-1])
		}
		for range 4 { // so the kill finds tasks at every stage
			said.hear()
		}
		kill()
	}
	r.start()
	for _, alloc := range allocs {
		r.awaitStatus(alloc, model.AllocComplete)
		require.Equal(t, "ran\n", r.stdout(alloc, "t"))
	}
}

func TestSupervisorKilledUnderAFloodOfLogs(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	spec := shell("t", introduce+"read x < %s; seq 100000; echo > %[1]s; seq 100001 600000; read x < %[2]s", said, proceed)
	spec.RestartPolicy.Attempts = 3
	alloc := newAlloc(model.Batch, spec)
	r.run(alloc, model.AllocRunning)
	_, supervisor := said.process(), said.process()
	proceed.say()
	said.hear()
	supervisor.kill(t)
	proceed.say()

	task := r.awaitReport(alloc, func(report model.AllocReport) bool { return report.Status.Terminal() }).Tasks[0]
	require.Zero(t, task.Restarts, "it may have finished")
	require.True(t, sequence(600000) == r.stdout(alloc, "t"))
}

func TestExitCodeOfAnAdoptedTask(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	// It prints more than a pipe holds, so it speaks again only once a new supervisor has it.
	alloc := newAlloc(model.Batch, shell("t", introduce+"read x < %s; seq 100000; echo > %[1]s; read x < %[2]s; exit 7", said, proceed))
	r.run(alloc, model.AllocRunning)
	_, supervisor := said.process(), said.process()
	supervisor.kill(t)
	proceed.say()
	said.hear()
	proceed.say()

	want := "-1"
	var major, minor int
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only Linux has it
	if _, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor); major > 6 || major == 6 && minor >= 15 {
		want = "7"
	}
	require.Equal(t, want, lastEvent(t, r.awaitStatus(alloc, model.AllocFailed).Tasks[0], "Terminated").Details.Get("exit_code"))
}

func TestLastWordsWithNoSupervisor(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	alloc := newAlloc(model.Batch, shell("t", introduce+"read x < %s; echo last", said, proceed))
	r.run(alloc, model.AllocRunning)
	task, supervisor := said.process(), said.process()
	supervisor.signal(t, syscall.SIGSTOP)
	proceed.say()
	require.True(t, task.endsWithin(patience))
	supervisor.kill(t)
	r.awaitReport(alloc, func(report model.AllocReport) bool { return report.Status.Terminal() })
	require.Equal(t, "last\n", r.stdout(alloc, "t"))
}

func TestAdoptedTreeCanBeStopped(t *testing.T) {
	r := startRig(t)
	said := r.line()
	spec := shell("t", introduce+daemon+"; exec sleep 1d", said)
	spec.KillSignal = "SIGTERM"
	alloc := newAlloc(model.Service, spec)
	r.run(alloc, model.AllocRunning)
	task, supervisor, child := said.process(), said.process(), said.process()
	r.stop()
	supervisor.kill(t)
	r.start()
	require.False(t, task.gone() || child.gone())
	r.halt(alloc)
	require.Zero(t, r.awaitStatus(alloc, model.AllocComplete).Tasks[0].Restarts)
	require.True(t, task.gone() && child.gone())
}

func TestRebootWaitsForTheServer(t *testing.T) {
	r := startRig(t)
	said := r.line()
	done := newAlloc(model.Batch, shell("t", "echo ran"))
	r.run(done, model.AllocComplete)
	var allocs []*model.Alloc
	var doomed []process
	for range 2 {
		allocs = append(allocs, newAlloc(model.Service, shell("t", "echo ran; "+introduce+"exec sleep 1d", said)))
		r.run(allocs[len(allocs)-1], model.AllocRunning)
		doomed = append(doomed, said.process(), said.process())
	}
	kept, lost := allocs[0], allocs[1]

	// The power fails, before the journal has reached the disk.
	r.stop()
	for _, i := range []int{1, 0, 2} {
		doomed[i].kill(t)
	}
	require.NoError(t, os.RemoveAll(r.journal()))
	db, records, err := state.Open(r.config.StateDir, false)
	require.NoError(t, err)
	db.Start(func([]*state.Record, error) {})
	for _, record := range records {
		record.Boot = "earlier"
		db.Save(record)
	}
	require.NoError(t, db.Close())

	r.change(func() { r.mute = true })
	r.start()
	r.awaitEvent(kept, 0, "Restarting")
	require.Contains(t, r.node.Held(), nodelink.Held{ID: kept.ID}, "index 0 asks the server to speak")
	lost.Status = model.AllocLost
	r.run(lost, model.AllocComplete)
	confirmed := model.Now()
	require.Less(t, confirmed, r.run(kept, model.AllocRunning).Tasks[0].StartedAt)
	require.Equal(t, "ran\n", r.stdout(lost, "t"))
	require.Equal(t, "ran\n", r.stdout(done, "t"))
}

func TestEphemeralNodeTakesEverythingWithIt(t *testing.T) {
	for _, how := range []string{"closed", "killed"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			end := r.stop
			if r.config.Ephemeral = true; how == "closed" {
				r.start()
			} else {
				end = r.spawn(true)
			}
			said := r.line()
			r.assign(newAlloc(model.Service, shell("t", "trap '' INT; "+introduce+daemon+"; exec sleep 1d", said)))
			processes := []process{said.process(), said.process(), said.process()}
			end()
			for _, p := range processes {
				require.True(t, p.endsWithin(patience))
			}
		})
	}
}

func TestStateIsExclusiveAndVersioned(t *testing.T) {
	r := startRig(t)
	_, err := node.Start(r.config)
	require.ErrorContains(t, err, "another agent is using it")
	r.stop()

	entry := filepath.Join(r.journal(), "future.run")
	require.NoError(t, os.WriteFile(entry, []byte(`{"Format":99,"Leader":"reshaped"}`), 0o600))
	_, err = node.Start(r.config)
	require.ErrorContains(t, err, "has format 99")
	require.NoError(t, os.Remove(entry))

	file := filepath.Join(r.config.StateDir, "node.db")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	require.NoError(t, os.Truncate(file, 3*int64(os.Getpagesize())))
	_, err = node.Start(r.config)
	require.ErrorContains(t, err, "node.db")
}

func TestFullDisk(t *testing.T) {
	r := newRig(t)
	disk := filepath.Join(r.dir, "disk")
	require.NoError(t, os.Mkdir(disk, 0o755))
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		t.Skip("cannot mount a small disk:", err)
	}
	t.Cleanup(func() {
		r.stop()
		require.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH))
	})
	r.config.StateDir, r.config.AllocDir, r.config.Ephemeral = filepath.Join(disk, "state"), filepath.Join(disk, "alloc"), true
	r.start()
	said, proceed := r.line(), r.line()
	alloc := newAlloc(model.Batch, shell("t", "read x < %s; seq 200000; echo > %s; read x < %[1]s; echo again", proceed, said))
	quitter := newAlloc(model.Service, shell("t", "exec sleep 1d"))
	r.run(alloc, model.AllocRunning)
	r.run(quitter, model.AllocRunning)

	filler := filepath.Join(disk, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 2<<20), 0o600), syscall.ENOSPC)
	proceed.say()
	said.hear()
	refused := r.run(newAlloc(model.Batch, shell("t", "true")), model.AllocFailed).Tasks[0]
	require.Contains(t, refused.Events[2].Message, "no space left")
	r.halt(quitter)
	r.awaitStatus(quitter, model.AllocComplete)

	require.NoError(t, os.Remove(filler))
	proceed.say()
	r.awaitStatus(alloc, model.AllocComplete)
	log := r.stdout(alloc, "t")
	require.Regexp(t, "bytes of this log were lost: .*no space left on device", log)
	require.True(t, strings.HasSuffix(log, "again\n"))
}
