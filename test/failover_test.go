package test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

func TestOrderlyRestartsFailNoRequest(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	node := r.addNode(r.servers[0])
	for range 2 {
		r.awaitHealthy(node)
		leader := r.leader()
		stop := keepBusy(t, append(r.others(leader), node)...)
		leader.Stop()
		leader.Start()
		r.leader()
		stop()
	}
}

func TestNodeCarriesOnWhenTheLeaderIsKilledOrPaused(t *testing.T) {
	t.Parallel()
	// With heartbeats this far apart, the node has to hear of a new leader in another way.
	r := startRegion(t, "server {\n raft_multiplier = 3\n min_heartbeat_ttl = \"1h\"\n}", "", "", "")
	node := r.addNode(r.others(r.leader())[0])
	first := run(t, node, "first")

	killed := r.leader()
	killed.Kill()
	survivor := r.others(killed)[0]
	must(t, survivor.write("p", "after the kill"))
	run(t, survivor, "second")
	killed.Start()
	eventually(t, func() error { return killed.expect("p", "after the kill", &api.QueryOptions{AllowStale: true}) })

	paused := r.leader()
	survivor = r.others(paused)[0]
	paused.Signal(syscall.SIGSTOP)
	awaitStopped(t, paused)
	must(t, survivor.write("p", "after the pause"))
	run(t, node, "third")
	read := make(chan error)
	go func() { read <- paused.expect("p", "after the pause", nil) }()
	paused.Signal(syscall.SIGCONT)
	must(t, <-read)

	for _, server := range r.servers {
		alloc, _, err := server.API.Allocations().Info(first, nil)
		must(t, err)
		if alloc.ClientStatus != api.AllocClientStatusRunning || alloc.DesiredStatus != api.AllocDesiredStatusRun {
			t.Errorf("the first allocation is %s and should %s", alloc.ClientStatus, alloc.DesiredStatus)
		}
		logs, err := server.API.Raw().Response("/v1/client/fs/logs/"+first+"?task=main&type=stdout&plain=true&origin=start", nil)
		must(t, err)
		if text, err := io.ReadAll(logs); string(text) != "first\n" || errors.Join(err, logs.Close()) != nil {
			t.Errorf("through %s its log is %q: %v", server.Name, text, err)
		}
	}
}

func TestPausedServerBlamesNoNode(t *testing.T) {
	t.Parallel()
	const patienceWithNodes = 5 * time.Second
	r := startRegion(t, "server {\n min_heartbeat_ttl = \"1s\"\n heartbeat_grace = \"4s\"\n}", "")
	server := r.servers[0]
	r.addNode(server)
	server.Signal(syscall.SIGSTOP)
	time.Sleep(patienceWithNodes + time.Second)
	server.Signal(syscall.SIGCONT)
	run(t, server, "after")
	if strings.Contains(server.Log(), "missed their heartbeats") {
		t.Error("the node was marked down")
	}
}

// awaitStopped waits until every thread has taken SIGSTOP.
func awaitStopped(t *testing.T, m *member) {
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(m.process.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("%s did not stop: %v", m.Name, err)
	}
}

func TestLeaderWithoutQuorumAnswersOnlyStaleReads(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "server { raft_multiplier = 3 }", "", "", "")
	leader := r.leader()
	must(t, leader.write("p", "1"))
	_, meta, err := leader.API.NodePools().Info("p", nil)
	must(t, err)
	watched := make(chan error, 1)
	go func() {
		watched <- leader.expect("p", "2", &api.QueryOptions{WaitIndex: meta.LastIndex, WaitTime: time.Hour})
	}()
	must(t, leader.write("other", "so that the watcher has arrived"))

	followers := r.others(leader)
	followers[0].Kill()
	followers[1].Kill()
	consistent := make(chan error, 1)
	go func() { consistent <- leader.expect("p", "1", nil) }()
	eventually(t, func() error {
		_, meta, err := leader.API.NodePools().Info("p", &api.QueryOptions{AllowStale: true})
		if err == nil && (meta.KnownLeader || meta.LastContact == 0) {
			return fmt.Errorf("a stale read says %+v", meta)
		}
		return err
	})
	select {
	case err := <-consistent:
		if err == nil {
			t.Fatal("a consistent read was answered without a quorum")
		}
		followers[0].Start()
	default:
		followers[0].Start()
		if err := <-consistent; err != nil && !strings.Contains(err.Error(), "No cluster leader") {
			t.Errorf("the read that waited for the election ended with %v", err)
		}
	}
	eventually(t, func() error { return leader.write("p", "2") })
	if err := <-watched; err != nil && !strings.Contains(err.Error(), "No cluster leader") {
		t.Errorf("the blocking query ended with %v", err)
	}
}
