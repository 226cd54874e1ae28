//go:build linux

package node_test

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
)

func TestDispatchPayload(t *testing.T) {
	r := startRig(t)
	dispatched := func(tasks ...*model.Task) *model.Alloc {
		alloc := newAlloc(model.Batch, tasks...)
		alloc.Job.Payload, alloc.Job.ParentID = []byte("\x00in\xff"), "parent"
		tasks[0].DispatchPayload = &api.DispatchPayloadConfig{File: "a/b/input"}
		return alloc
	}
	alloc := dispatched(shell("t", "cat local/a/b/input; echo $NOMAD_JOB_PARENT_ID"))
	r.run(alloc, model.AllocComplete)
	require.Equal(t, "\x00in\xffparent\n", r.stdout(alloc, "t"))

	outside := t.TempDir()
	alloc = dispatched(shell("t", "true"), hooked(shell("pre", "ln -s %s ../t/local/a", outside), "prestart", false))
	require.Contains(t, lastEvent(t, r.run(alloc, model.AllocFailed).Tasks[0], "Setup Failure").Message, "dispatch payload")
	require.NoDirExists(t, filepath.Join(outside, "b"))
}

func TestStickyDataPassesOverASuccessorThatNeverStarts(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	after := func(previous *model.Alloc, sticky bool) *model.Alloc {
		alloc := newAlloc(model.Batch, shell("t", "cat local/* ../alloc/data/* secrets/* 2>/dev/null; true"))
		alloc.Previous, alloc.TaskGroup().EphemeralDisk.Sticky = previous.ID, sticky
		return alloc
	}
	first := newAlloc(model.Service, shell("t", "trap '' INT; echo > %s; read x < %s; echo own > local/f; echo shared > ../alloc/data/f; echo no > secrets/f", said, proceed))
	r.assign(first)
	said.hear()
	r.halt(first)
	skipped := after(first, true)
	r.assign(skipped)
	r.halt(skipped)
	r.awaitStatus(skipped, model.AllocComplete)
	heir := after(skipped, true)
	r.assign(heir)
	r.awaitEvent(heir, 0, "Task Setup")
	proceed.say()
	r.awaitStatus(heir, model.AllocComplete)
	require.Equal(t, "own\nshared\n", r.stdout(heir, "t"))

	plain := after(heir, false)
	r.run(plain, model.AllocComplete)
	require.Empty(t, r.stdout(plain, "t"))
}

func TestBrowsingKeepsSecrets(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Batch, shell("t", `echo key > secrets/f; echo key > private/f; cd local; mkdir secrets; echo open > secrets/f
		ln -s secrets/f fine; ln -s ../secrets/f file; ln -s .. up; ln -s /etc/passwd out; ln -s ../../.. above; mkfifo pipe`))
	r.run(alloc, model.AllocComplete)
	for _, name := range []string{"t/local/secrets/f", "/t/local/fine", "t/local/up/local/fine"} {
		file, err := r.node.Browse(alloc.ID, name)
		require.NoError(t, err)
		text, _ := io.ReadAll(file)
		require.NoError(t, file.Close())
		require.Equal(t, "open\n", string(text))
	}
	for want, names := range map[error][]string{
		model.ErrForbidden: {"t/secrets", "//t/./secrets/f", "alloc/../t/private/f", "t/local/file", "t/local/up/secrets/f"},
		model.ErrInvalid:   {"..", "t/../../x", "t/local/out", "t/local/above", "t/local/pipe"},
		model.ErrNotFound:  {"nope", "t/local/fine/x"},
	} {
		for _, name := range names {
			_, err := r.node.Browse(alloc.ID, name)
			require.ErrorIs(t, err, want, name)
		}
	}
}

func (r *rig) awaitFolders(count int) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		folders, _ := os.ReadDir(r.config.AllocDir)
		return len(folders) == count && r.node.NumAllocs() == count
	}, patience, time.Millisecond)
}

func TestGarbageIsBoundedAndNeverRunsAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.GC = node.GC{Interval: 10 * time.Millisecond, MaxAllocs: 2, DiskThreshold: 100, InodeThreshold: 100}
	r.start()
	service, runs := newAlloc(model.Service, shell("t", "exec sleep 1d")), filepath.Join(r.dir, "runs")
	r.run(service, model.AllocRunning)
	var allocs []*model.Alloc
	for i := range 6 {
		allocs = append(allocs, newAlloc(model.Batch, shell("t", "printf %d | tee -a %s", i, runs)))
		r.run(allocs[i], model.AllocComplete)
		allocs[i].Status = model.AllocComplete
	}
	r.awaitFolders(3)
	require.Equal(t, "5", r.stdout(allocs[5], "t"))
	require.ErrorContains(t, r.node.Collect(service.ID), "not eligible")

	r.assign(allocs...)
	r.stop()
	r.config.GC.DiskThreshold = 0
	r.start()
	r.awaitFolders(1)
	text, err := os.ReadFile(runs)
	require.NoError(t, err)
	require.Equal(t, "012345", string(text))
}

func TestUnreportedResultIsNoGarbage(t *testing.T) {
	r := startRig(t)
	proceed := r.line()
	alloc := newAlloc(model.Batch, shell("t", "read x < %s; echo done; exit 3", proceed))
	r.run(alloc, model.AllocRunning)
	r.offline(func() {
		proceed.say()
		_, err := r.read(node.LogQuery{Alloc: alloc.ID, Task: "t", Stream: "stdout", Follow: true}) // until it is dead
		require.NoError(t, err)
		require.Never(t, func() bool { return r.node.Collect(alloc.ID) == nil }, 100*time.Millisecond, 10*time.Millisecond)
	})
	require.Equal(t, "3", lastEvent(t, r.awaitStatus(alloc, model.AllocFailed).Tasks[0], "Terminated").Details.Get("exit_code"))
	require.Eventually(t, func() bool { return r.node.Collect(alloc.ID) == nil }, patience, time.Millisecond)
	r.awaitFolders(0)
}

func TestReservedCoresAndMemory(t *testing.T) {
	r := startRig(t)
	cpu := r.node.Fingerprint().NodeResources.CPU
	if len(cpu.Cores) < 2 {
		t.Skip("needs two cores")
	}
	const script = "echo $NOMAD_CPU_CORES/$NOMAD_CPU_LIMIT/$NOMAD_MEMORY_MAX_LIMIT $(grep Cpus_allowed_list /proc/self/status | cut -f2)"
	a, free, b := shell("a", script), shell("free", script), shell("b", script)
	a.Resources.Cores, b.Resources.Cores, b.Resources.MemoryMaxMB = 1, 1, 500
	alloc := newAlloc(model.Batch, a, free, b)
	alloc.Cores, alloc.Oversubscribed = []uint16{cpu.Cores[1], cpu.Cores[0]}, true
	r.run(alloc, model.AllocComplete)
	first, second, mhz := strconv.Itoa(int(cpu.Cores[0])), strconv.Itoa(int(cpu.Cores[1])), strconv.Itoa(100000/len(cpu.Cores))
	require.Equal(t, second+"/"+mhz+"/ "+second+"\n", r.stdout(alloc, "a"))
	require.Equal(t, "/100/ "+model.CoreSet(cpu.Cores).String()+"\n", r.stdout(alloc, "free"))
	require.Equal(t, first+"/"+mhz+"/500 "+first+"\n", r.stdout(alloc, "b"))

	r.stop()
	r.config.ReservableCores, r.config.ReservedCores = first+","+second, first
	r.start()
	node := r.node.Fingerprint()
	require.Equal(t, cpu.Cores[1:2], node.NodeResources.CPU.Cores)
	require.Equal(t, cpu.SharesOf(1), node.ReservedResources.CPU.Shares)
}
