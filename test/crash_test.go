package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

var olderBinary = flag.String("chaos.older", "", "the `binary` that a rolling upgrade starts from; by default a copy of this one")

// A ledger dispatches work whose every run leaves a line in a file, and remembers what was acknowledged.
type ledger struct {
	t       *testing.T
	runs    string
	stop    func()
	mu      sync.Mutex
	taken   map[string]string // the child's ID by its number
	through []*api.Client
}

func startLedger(t *testing.T, through ...*member) *ledger {
	l := &ledger{t: t, runs: filepath.Join(t.TempDir(), "runs"), taken: map[string]string{}}
	job := through[0].workJob(1, "echo $NOMAD_META_n >>"+l.runs+"; sleep 0.1")
	job.ParameterizedJob = &api.ParameterizedJobConfig{MetaRequired: []string{"n"}}
	through[0].submitJob(job)
	for _, m := range through {
		l.through = append(l.through, m.API)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var client sync.WaitGroup
	client.Go(func() {
		for try := 0; ctx.Err() == nil; try++ {
			n := fmt.Sprint(l.count()) // so one whose fate is unknown is sent again, under the same token
			reply, _, err := l.through[try%len(l.through)].Jobs().Dispatch("work", map[string]string{"n": n}, nil, "", (&api.WriteOptions{IdempotencyToken: n}).WithContext(ctx))
			if err == nil {
				l.mu.Lock()
				l.taken[n] = reply.DispatchedJobID
				l.mu.Unlock()
			}
			time.Sleep(40 * time.Millisecond) // leaves the agents some of a small machine
		}
	})
	l.stop = func() { cancel(); client.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.taken)
}

func (l *ledger) awaitProgress() {
	goal := l.count() + 3
	awaitValue(l.t, true, func() bool { return l.count() >= goal })
}

// settle requires that all the work ends, and that none ran twice. It returns how many children failed.
func (l *ledger) settle(through *member) (failed int) {
	l.stop()
	eventually(l.t, func() error {
		jobs, _, err := through.API.Jobs().PrefixList("work/")
		if i := slices.IndexFunc(jobs, func(j *api.JobListStub) bool { return j.Status != "dead" }); i >= 0 {
			return fmt.Errorf("%s is %s", jobs[i].ID, jobs[i].Status)
		}
		return err
	})
	text, err := os.ReadFile(l.runs)
	must(l.t, err)
	ran := map[string]int{}
	for n := range strings.FieldsSeq(string(text)) {
		ran[n]++
		require.Equal(l.t, 1, ran[n], "the runs of number %s", n)
	}
	for n, child := range l.taken {
		allocs, _, err := through.API.Jobs().Allocations(child, true, nil)
		must(l.t, err)
		require.Len(l.t, allocs, 1, "the allocations of %s", child)
		if allocs[0].ClientStatus == api.AllocClientStatusComplete {
			require.Equal(l.t, 1, ran[n], "the runs of number %s, which is complete", n)
		} else {
			failed++
		}
	}
	l.t.Logf("seed %d: %d dispatches were acknowledged, of which %d failed", *chaosSeed, len(l.taken), failed)
	return failed
}

// processesOf lists those of an agent's processes whose command line starts in this way.
func processesOf(m *member, prefix string) (pids []int) {
	for pid, args := range processesIn(m.Dir) {
		if strings.HasPrefix(args, prefix) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func killSupervisor(m *member) {
	for _, pid := range processesOf(m, "muster-supervisor") {
		_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has ended
	}
}

// startResident runs a service, and returns the check that it still has its first process.
func startResident(t *testing.T, node *member) (undisturbed func()) {
	alloc := run(t, node, "resident")
	awaitValue(t, 1, func() int { return len(processesOf(node, "sleep 600")) })
	pids := processesOf(node, "sleep 600")
	return func() {
		require.Equal(t, pids, processesOf(node, "sleep 600"))
		require.Equal(t, alloc, node.awaitAlloc("resident", api.AllocClientStatusRunning).ID)
	}
}

// patient keeps a node that a starved machine is slow to restart from being taken for lost.
const patient = "server {\n raft_multiplier = 2\n heartbeat_grace = \"1m\"\n}\nautopilot {\n cleanup_dead_servers = false\n server_stabilization_time = \"200ms\"\n}"

func TestKillsAtRandomMomentsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r := startRegion(t, patient, "", "", "")
	node := r.addNode(r.servers[0])
	undisturbed, random := startResident(t, node), rand.New(rand.NewPCG(*chaosSeed, 0))
	strike := func(work *ledger, faults ...func()) {
		for range *chaosRounds {
			for _, i := range random.Perm(len(faults)) {
				work.awaitProgress()
				time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
				faults[i]()
			}
		}
		work.awaitProgress()
	}
	crash := func(victims ...*member) {
		for _, act := range []func(*member){(*member).Kill, (*member).Start} {
			for _, m := range victims {
				act(m)
			}
		}
	}

	work := startLedger(t, r.servers...)
	strike(work,
		func() { crash(r.leader()) }, func() { crash(r.others(r.leader())[random.IntN(2)]) },
		func() { crash(node) }, func() { crash(append(slices.Clone(r.servers), node)...) })
	require.Zero(t, work.settle(node))

	// Exit codes go with the supervisor, so from here on a child may fail. It still may not run twice.
	must(t, node.API.System().GarbageCollect())
	work = startLedger(t, r.servers...)
	strike(work, func() { killSupervisor(node) }, func() { node.Kill(); killSupervisor(node); node.Start() })
	work.settle(node)
	undisturbed()
}

func TestRollingUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	older := *olderBinary
	if older == "" {
		older = binary
	}
	// As a package manager does it: the path stays, and the supervisor's own file is gone.
	install := func(m *member, from string) {
		m.program = filepath.Join(m.Dir, "muster")
		must(t, exec.Command("cp", from, m.program+".new").Run()) // a file that this process had open could not be run at once
		must(t, os.Rename(m.program+".new", m.program))
	}
	r := newRegion(t, "global", steady+"server { bootstrap_expect = 3 }")
	r.prepare = func(m *member) { install(m, older) }
	for range 3 {
		r.addServer("")
	}
	r.awaitVoters(r.servers...)
	node := r.addNode(r.servers[0])
	undisturbed, work := startResident(t, node), startLedger(t, r.servers...)
	leader := r.leader()
	for _, m := range append(r.others(leader), leader, node) {
		r.awaitHealthy(node)
		stop := keepBusy(t, r.others(m)...)
		install(m, binary)
		m.Stop()
		m.Start()
		work.awaitProgress()
		stop()
	}
	require.Zero(t, work.settle(node))
	undisturbed()
}

func TestServersAHundredMillisecondsApart(t *testing.T) {
	t.Parallel()
	r, board := startBehindSwitchboard(t, "server { raft_multiplier = 5 }")
	r.awaitHealthy(r.leader())
	board.delay.Store(int64(50 * time.Millisecond))
	leader := r.leader()
	stop := keepBusy(t, r.servers...)
	for i := range 2 * *chaosRounds {
		must(t, r.others(leader)[0].write("far", fmt.Sprint(i)))
		must(t, r.others(leader)[1].expect("far", fmt.Sprint(i), nil))
	}
	stop()
	must(t, leader.write("far", "last"))
	leader = r.leader()
	leader.Kill()
	for _, survivor := range r.others(leader) {
		eventually(t, func() error { return survivor.expect("far", "last", nil) })
	}
}

func TestNodeWithAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "16m")
	t.Cleanup(func() { killProcessesIn(t, disk) })
	r := startRegion(t, patient, "")
	server := r.servers[0]
	node := r.start(fmt.Sprintf("client {\n enabled = true\n disk_total_mb = 9000\n disk_free_mb = 9000\n servers = [%q]\n state_dir = \"%s/state\"\n alloc_dir = \"%[2]s/alloc\"\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}", server.rpc(), disk))
	node.joining = false
	eventually(t, node.ready)
	kept, _ := run(t, server, "kept"), run(t, server, "stopped")
	sleepers := func() (count int) {
		for _, args := range processesIn(disk) {
			if strings.HasPrefix(args, "sleep 600") {
				count++
			}
		}
		return count
	}
	awaitValue(t, 2, sleepers)

	ballast := filepath.Join(disk, "ballast")
	refusedWith(t, os.WriteFile(ballast, make([]byte, 16<<20), 0o600), "no space left")
	server.submitJob(server.workJob(1, "true"))
	failed := server.awaitAlloc("work", api.AllocClientStatusFailed)
	require.True(t, slices.ContainsFunc(failed.TaskStates["t"].Events, func(e *api.TaskEvent) bool {
		return strings.Contains(e.DisplayMessage, "no space left")
	}), "no event gives the cause")
	node.Kill()
	node.Start()
	_, _, err := server.API.Jobs().Deregister("stopped", false, nil)
	must(t, err)
	awaitValue(t, 1, sleepers)

	must(t, os.Remove(ballast))
	run(t, server, "afterwards")
	require.Equal(t, kept, server.awaitAlloc("kept", api.AllocClientStatusRunning).ID)
	awaitValue(t, 2, sleepers)
}
