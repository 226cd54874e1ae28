//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// A region is servers with default timeouts, and nodes that are live.
type region struct {
	*system
	servers []*agent
	nodes   int
}

func (s *system) region() *region {
	r := &region{system: s}
	for i := range 3 {
		r.servers = append(r.servers, s.spawn(s.serverAt(i, 3, nil)))
	}
	r.servers[0].awaitLeader()
	await("three voters", func() bool {
		var peers []string
		return r.servers[0].get("/v1/status/peers", &peers) == nil && len(peers) == 3
	})
	return r
}

// connect starts a process of simulated nodes.
func (r *region) connect(count int) *agent {
	nodes := make([]object, count)
	for i := range nodes {
		nodes[i] = r.node(r.nodes + i)
	}
	r.nodes += count
	servers := fmt.Sprintf("-servers=%s,%s,%s", r.servers[0].rpc, r.servers[1].rpc, r.servers[2].rpc)
	return r.spawn(&agent{args: []string{r.muster, "simulate", "nodes", servers, r.file(fmt.Sprint("nodes", r.nodes), nodes)}})
}

func (r *region) leader() *agent {
	var address string
	await("a leader", func() bool { return r.servers[0].get("/v1/status/leader", &address) == nil && address != "" })
	return r.servers[slices.IndexFunc(r.servers, func(a *agent) bool { return a.rpc == address })]
}

func (a *agent) raftStat(name string) int {
	var self struct{ Stats map[string]map[string]string }
	if a.get("/v1/agent/self", &self) != nil {
		return 0
	}
	return must(strconv.Atoi(self.Stats["raft"][name]))
}

// missed counts the nodes that have ever been marked down.
func (r *region) missed() int {
	var found []struct{ ID string }
	var down atomic.Int64
	ok(r.leader().get("/v1/nodes", &found))
	each(len(found), func(i int) {
		var node struct{ Events []struct{ Message string } }
		ok(r.servers[i%len(r.servers)].get("/v1/node/"+found[i].ID+"?stale", &node))
		if slices.ContainsFunc(node.Events, func(e struct{ Message string }) bool { return e.Message == "Node heartbeat missed" }) {
			down.Add(1)
		}
	})
	return int(down.Load())
}

// calmly times work that must cause no election.
func (r *region) calmly(name string, work func()) figure {
	term := r.leader().raftStat("term")
	took := seconds(work)
	if now := r.leader().raftStat("term"); now != term {
		panic(fmt.Sprintf("%s: the term went from %d to %d", name, term, now))
	}
	log.Printf("%s: %.2f s, and the largest server has had %.0f MiB", name, took, r.peakMiB())
	return figure{name, took, "s"}
}

// peakMiB is the most memory that any running server has held.
func (r *region) peakMiB() (peak float64) {
	for _, server := range r.servers {
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", server.cmd.Process.Pid)))
		peak = max(peak, float64(must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))))/1024)
	}
	return peak
}

func (a *agent) awaitRunning(job string, count int) {
	a.awaitSummary(job, func(s summary) bool { return s.Summary["g"].Running == count })
}

// million: 1,000 jobs of 1,000 on 5,000 live nodes and three servers, through to running. Then what befalls such a cluster.
func million(s *system) (figures []figure) {
	const count = 1000
	r, jobs, nodes := s.region(), s.scaled(1000), s.scaled(5000)
	r.connect(nodes - nodes/10)
	rack := r.connect(nodes / 10)
	r.leader().awaitNodes(nodes)
	id := func(i int) string { return fmt.Sprint("job-", i) }
	job := func(id string, count int) object {
		return object{"ID": id, "TaskGroups": []object{{"Name": "g", "Count": count, "Tasks": []object{{
			"Name": "t", "Driver": "exec", "Config": object{"command": "/bin/sleep", "args": []string{"1d"}},
			"Resources": object{"CPU": 190, "MemoryMB": 256},
		}}}}}
	}
	allRunning := func() {
		leader := r.leader()
		each(jobs, func(i int) { leader.awaitRunning(id(i), count) })
	}

	var small []float64
	figures = append(figures, r.calmly("all running", func() {
		leader, flooding := r.leader(), make(chan any, 1)
		go func() {
			defer func() { flooding <- recover() }()
			each(jobs, func(i int) { leader.submit(job(id(i), count)) })
			allRunning()
		}()
		for len(flooding) == 0 {
			time.Sleep(500 * time.Millisecond)
			name := fmt.Sprint("small-", len(small))
			small = append(small, seconds(func() { leader.submit(job(name, 2)); leader.awaitRunning(name, 2) }))
		}
		if failure := <-flooding; failure != nil {
			panic(failure)
		}
	}))
	log.Printf("a small job meanwhile: median %.2f s, worst %.2f s", median(small), slices.Max(small))
	figures = append(figures,
		figure{"a small job meanwhile, median", median(small), "s"}, figure{"a small job meanwhile, worst", slices.Max(small), "s"},
		figure{"peak memory of a server", r.peakMiB(), "MiB"},
		r.calmly("snapshot save", func() { ok(r.leader().get("/v1/operator/snapshot", nil)) }),
	)

	figures = append(figures, r.calmly("a new server caught up", func() {
		index, fourth := r.leader().raftStat("applied_index"), s.spawn(s.serverAt(3, 3, object{"bootstrap_expect": 0}))
		r.servers = append(r.servers, fourth)
		await("the new server", func() bool { time.Sleep(50 * time.Millisecond); return fourth.raftStat("applied_index") >= index })
		fourth.awaitRunning(id(jobs-1), count)
	}))
	await("four voters", func() bool {
		var peers []string
		return r.servers[0].get("/v1/status/peers", &peers) == nil && len(peers) == 4
	})

	// Nodes are missed one by one as their heartbeats come due, so this counts from the last.
	rack.kill()
	await("the loss to be noticed", func() bool { time.Sleep(500 * time.Millisecond); return r.leader().readyNodes() <= nodes-nodes/10 })
	figures = append(figures, r.calmly("a tenth of the nodes lost, to all running", allRunning))

	old := r.leader()
	r.servers = slices.DeleteFunc(r.servers, func(a *agent) bool { return a == old })
	figures = append(figures, figure{"failover, to the next write", seconds(func() { old.kill(); r.servers[0].awaitLeader() }), "s"})
	figures = append(figures, r.calmly("then to a job on every reconnected node", func() {
		everywhere := job("everywhere", 1)
		everywhere["Type"], everywhere["Priority"] = "system", 90
		r.leader().submit(everywhere)
		r.leader().awaitRunning("everywhere", nodes-nodes/10)
	}))
	allRunning()

	figures = append(figures, r.calmly("all stopped and collected", func() {
		leader := r.leader()
		each(jobs, func(i int) { must(leader.call("DELETE", "/v1/job/"+id(i), nil, nil)) })
		each(jobs, func(i int) { leader.awaitRunning(id(i), 0) })
		await("collection", func() bool {
			var left []object
			ok(leader.put("/v1/system/gc", nil))
			return leader.get("/v1/jobs?prefix=job-&per_page=1", &left) == nil && len(left) == 0
		})
	}))
	if down := r.missed(); down > nodes/10 {
		panic(fmt.Sprint(down-nodes/10, " live nodes were marked down"))
	}
	return append(figures, figure{"peak memory of a server, in all", r.peakMiB(), "MiB"})
}

// heartbeats: 20,000 live nodes at rest, and across a failover. The leader needs an open file for each.
func heartbeats(s *system) []figure {
	r, nodes := s.region(), s.scaled(20000)
	var files syscall.Rlimit
	if ok(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); uint64(nodes+nodes/10) > files.Max {
		panic(fmt.Sprintf("a limit of %d open files is too low for %d nodes; raise it, or lower -scale", files.Max, nodes))
	}
	joined := r.calmly("all ready", func() {
		for r.nodes < nodes {
			r.connect(min(5000, nodes-r.nodes))
		}
		await("ready nodes", func() bool { time.Sleep(time.Second); return r.leader().readyNodes() == nodes })
	})
	leader := r.leader()
	before := leader.processorSeconds()
	rest := r.calmly("at rest", func() { time.Sleep(time.Minute) })
	busy, memory := 100*(leader.processorSeconds()-before)/rest.value, r.peakMiB()

	r.servers = slices.DeleteFunc(r.servers, func(a *agent) bool { return a == leader })
	leader.kill()
	r.servers[0].awaitLeader()
	again := r.calmly("from a failover to a job on every node", func() {
		everywhere := processJob("everywhere", "system", 1, "/bin/sleep", "1d")
		everywhere["TaskGroups"].([]object)[0]["Tasks"].([]object)[0]["Driver"] = "exec"
		r.leader().submit(everywhere)
		r.leader().awaitRunning("everywhere", nodes)
	})
	if down := r.missed(); down > 0 {
		panic(fmt.Sprint(down, " live nodes were marked down"))
	}
	return []figure{joined, {"the leader's processor at rest", busy, "%"}, {"peak memory of a server", memory, "MiB"}, again}
}
