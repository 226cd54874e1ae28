package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// replaceLeader has another server take over from the leader, which comes back as a follower.
func (r *region) replaceLeader() {
	old := r.leader()
	old.Kill()
	r.leader(r.others(old)...)
	old.Start()
}

// wanted lists a job's allocations that should run, by name and then age.
func (m *member) wanted(job string) (allocs []*api.AllocationListStub) {
	eventually(m.t, func() (err error) {
		allocs, _, err = m.API.Jobs().Allocations(job, false, nil)
		return err
	})
	slices.Reverse(allocs)
	slices.SortStableFunc(allocs, func(a, b *api.AllocationListStub) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return a.DesiredStatus != "run" || a.ClientStatus != "running" })
}

func TestMovesStartBeforeTheyStop(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	first, gate := r.addNode(r.servers[0]), filepath.Join(t.TempDir(), "gate")
	// A copy is healthy from when the gate is there.
	setGate := func(open bool) {
		if must(t, os.RemoveAll(gate)); open {
			must(t, os.WriteFile(gate, nil, 0o600))
		}
	}
	setGate(true)
	submitGroup(t, first.agent, "web", `count = 2
		update { min_healthy_time = "1ms" }
		migrate {
			start_before_stop = true
			min_healthy_time  = "1ms"
		}
		service {
			name     = "web"
			provider = "nomad"
		}`+shellTask("wait", `lifecycle { hook = "prestart" }`, fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", gate))+shellTask("t", "", "exec sleep 600"))
	first.awaitDeployment(0)
	second := r.addNode(r.servers[1])
	awaitNodes := func(want ...*member) {
		var names, found []string
		for _, node := range want {
			names = append(names, node.Name)
		}
		awaitValue(t, strings.Join(names, " "), func() string {
			found = nil
			for _, alloc := range first.wanted("web") {
				found = append(found, alloc.NodeName)
			}
			return strings.Join(found, " ")
		})
	}

	first.prints(true, `(?s)one node +1 +0.*web.g\[1\] +`+first.Name+` +`+second.Name+` +crowding`, "job", "rebalance", "-dry-run", "web")
	first.prints(true, "No rebalance is under way", "job", "rebalance", "-monitor", "web")
	setGate(false)
	var output bytes.Buffer
	rebalance := first.command("", "node", "pool", "rebalance", "default")
	rebalance.Stdout, rebalance.Stderr = &output, &output
	must(t, rebalance.Start())
	t.Cleanup(func() { _ = rebalance.Process.Kill() })
	awaitNodes(first, first, second)
	first.saysWhy("web", 2, `^web runs 2 of 2 allocations`, `^It is being rebalanced: 1 of 1 move left`)
	first.prints(false, "is being rebalanced already", "job", "rebalance", "web")
	awaitValue(t, 3, func() int {
		registered, _, _ := first.API.Services().Get("web", nil)
		return len(registered)
	})
	r.replaceLeader()
	awaitNodes(first, first, second)
	setGate(true)
	require.NoError(t, rebalance.Wait(), &output)
	require.Contains(t, output.String(), "web.g[1] is healthy on "+second.Name)
	awaitNodes(first, second)
	first.prints(true, "No move would improve anything", "node", "pool", "rebalance", "default")

	setGate(false)
	node := first.wanted("web")[0].NodeID
	first.prints(true, "strategy set", "node", "drain", "-enable", "-detach", node)
	awaitNodes(first, second, second)
	first.saysWhy("web", 2, `^web runs 2 of 2 allocations`, `^A drain is moving allocation \w+ on `+first.Name)
	first.prints(true, "strategy unset", "node", "drain", "-disable", node)
	awaitNodes(first, second)
	first.prints(true, "strategy set", "node", "drain", "-enable", "-detach", node)
	awaitNodes(first, second, second)
	r.replaceLeader()
	awaitNodes(first, second, second)
	setGate(true)
	awaitNodes(second, second)
}

func TestOneBadValueStopsARollingRestart(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	node := r.addNode(r.servers[0])
	set := func(value string) { node.setItems("nomad/jobs/web", "v", value) }
	set("1")
	file := `job "web" {
		group "g" {
			count = 3
			update {
				min_healthy_time = "300ms"
				healthy_deadline = "1h"
				progress_deadline = "2h"
			}
			restart {
				attempts = 1
				delay    = "10ms"
			}
			reschedule {
				delay     = "1h"
				max_delay = "1h"
			}` + shellTask("t", templateBlock("local/v", `V={{with nomadVar "nomad/jobs/web"}}{{.v}}{{end}}`, "env = true\nchange_mode = \"rolling_restart\""),
		`echo $V >> local/seen; [ $V = bad ] && exit 1; exec sleep 600`) + "\n}\n}"
	out, err := node.command(file, "job", "run", "-").CombinedOutput()
	require.NoError(t, err, string(out))
	copies := func() (all []placed) {
		eventually(t, func() error {
			all = nil
			for _, alloc := range node.wanted("web") {
				all = append(all, placed{t, alloc.ID, filepath.Join(node.Dir, "data", "alloc", alloc.ID)})
			}
			if len(all) != 3 {
				return fmt.Errorf("%d run", len(all))
			}
			return nil
		})
		return all
	}
	awaitStatus := func(want string, present bool) {
		eventually(t, func() error {
			if out, err := node.command("", "job", "status", "web").CombinedOutput(); err != nil || strings.Contains(string(out), want) != present {
				return fmt.Errorf("looking for %q in %s (%w)", want, out, err)
			}
			return nil
		})
	}
	p := copies()

	set("2")
	p[0].awaitText("t/local/seen", "1\n2\n")
	r.replaceLeader()
	p[2].awaitEvent(node.agent, "t", "Healthy with the changed templates")
	var restarted []int64
	for _, alloc := range node.wanted("web") {
		restarted = append(restarted, alloc.TaskStates["t"].LastRestart.UnixMilli())
	}
	slices.Sort(restarted)
	require.GreaterOrEqual(t, min(restarted[1]-restarted[0], restarted[2]-restarted[1]), int64(300), "each waits for the last to be healthy")
	awaitStatus("Rolling Restarts", false)

	set("bad")
	awaitStatus("2 keep their old files", true)
	awaitStatus(`Task Group "g" is halted`, true)
	broken := slices.IndexFunc(p, func(p placed) bool { return p.read("t/local/v") == "V=bad" })
	p[broken].awaitEvent(node.agent, "t", "Halted, and the other allocations keep their old files")
	p = slices.Delete(p, broken, broken+1)

	// They keep the old value through a restart of their own, one of the agent, and both at once.
	p[0].crash("t")
	p[0].awaitText("t/local/seen", "1\n2\n2\n")
	node.Kill()
	p[1].crash("t")
	node.Start()
	p[1].awaitText("t/local/seen", "1\n2\n2\n")
	r.replaceLeader()
	awaitStatus("2 keep their old files", true)

	set("3")
	node.prints(true, "", "job", "eval", "-detach", "-force-reschedule", "web")
	for _, kept := range p {
		kept.awaitText("t/local/seen", "1\n2\n2\n3\n")
	}
	awaitStatus("Rolling Restarts", false)
}

// An allocation that is unhealthy but still there gets the fix first, without waiting out its restart delay.
func TestARollingRestartMendsTheBrokenAllocationFirst(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, durable)}
	a.prints(true, "successful", "job", "run", "../examples/rolling.nomad.hcl")
	a.prints(true, "successful", "job", "validate", "../examples/moving.nomad.hcl")
	var all []placed
	for _, alloc := range a.wanted("rolling") {
		all = append(all, placed{t, alloc.ID, filepath.Join(a.Dir, "data", "alloc", alloc.ID)})
	}
	a.setItems("nomad/jobs/rolling", "workers", "many")
	var broken placed
	eventually(t, func() error {
		for _, broken = range all {
			if strings.Contains(broken.events(a.agent, "serve"), "Task restarting in 1") {
				return nil
			}
		}
		return errors.New("none has broken")
	})
	a.setItems("nomad/jobs/rolling", "workers", "4")
	for _, p := range all {
		want := "Serving with 2 workers\nServing with 4 workers\n"
		p.awaitText("alloc/logs/serve.stdout.0", want)
		if p.ID != broken.ID {
			require.Contains(t, broken.events(a.agent, "serve"), "Healthy with the changed templates")
		}
	}
}

// A group's check that passed before the turn, and whose sidecar stays up, says nothing of the restarted task.
func TestARollingRestartIsJudgedByFreshChecks(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, durable)}
	a.setItems("nomad/jobs/web", "v", "good")
	for version, deadline := range []string{"5m", "1s"} { // the second is in place, and healthy at once
		submitGroup(t, a.agent, "web", fmt.Sprintf(`count = 2
			update {
				min_healthy_time = "1ms"
				healthy_deadline = %q
			}
			service {
				name = "web"
				check {
					type     = "script"
					task     = "t"
					command  = "/bin/grep"
					args     = ["good", "local/v"]
					interval = "1h"
					timeout  = "1m"
				}
			}`, deadline)+
			shellTask("side", "lifecycle {\n hook = \"prestart\"\n sidecar = true\n}", "exec sleep 600")+
			shellTask("t", templateBlock("local/v", `{{with nomadVar "nomad/jobs/web"}}{{.v}}{{end}}`, `change_mode = "rolling_restart"`), "exec sleep 600"))
		a.awaitDeployment(uint64(version))
	}
	a.setItems("nomad/jobs/web", "v", "bad")
	type roll struct {
		Status  string
		Waiting int
	}
	awaitValue(t, []roll{{"halted", 1}}, func() (rolls []roll) {
		must(t, failureOf(a.API.Raw().Query("/v1/job/web/rolling-restarts", &rolls, nil)))
		return rolls
	})
}
