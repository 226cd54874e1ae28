package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

func TestDiskMigrates(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "")
	through := r.others(r.leader())[0]
	nodes := map[string]*member{}
	for range 2 {
		// Each would delete an allocation as soon as it has ended.
		m := r.start(fmt.Sprintf("client {\n enabled = true\n servers = [%q]\n gc_interval = \"10ms\"\n gc_disk_usage_threshold = 0.0001\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}", through.rpc()))
		m.joining, nodes[m.Name] = false, m
		eventually(t, m.ready)
	}
	job := sleeper("db")
	group := job.TaskGroups[0]
	group.EphemeralDisk = &api.EphemeralDisk{Migrate: new(true)}
	group.Tasks[0].Config = map[string]any{"command": "/bin/sh", "args": []string{"-c", `
		trap 'sleep 0.5; echo stopped >>../alloc/data/journal; exit' INT
		echo started >>../alloc/data/journal; ln -s journal ../alloc/data/link; head -c 3000000 /dev/zero >>local/pages
		echo $(cat ../alloc/data/link) $(wc -c <local/pages)
		while sleep 0.05; do :; done`}}
	through.submitJob(job)

	// next waits for a new allocation to print something, and returns it with its events.
	seen := map[string]bool{}
	next := func(want string) (alloc *api.Allocation, events string) {
		awaitValue(t, want, func() string {
			stubs, _, err := through.API.Jobs().Allocations("db", false, nil)
			must(t, err)
			for _, stub := range stubs {
				if !seen[stub.ID] && stub.ClientStatus == "running" {
					alloc = awaitAllocStatus(t, through.agent, stub.ID, "running")
					out, _ := through.command("", "alloc", "logs", stub.ID).Output()
					return strings.TrimSpace(string(out))
				}
			}
			return "none runs"
		})
		seen[alloc.ID] = true
		for _, event := range alloc.TaskStates[group.Tasks[0].Name].Events {
			events += event.DisplayMessage + "\n"
		}
		return alloc, events
	}
	first, _ := next("started 3000000")

	must(t, failureOf(through.API.Nodes().UpdateDrain(first.NodeID, &api.DrainSpec{}, false, nil)))
	second, events := next("started stopped started 6000000")
	require.Contains(t, events, fmt.Sprintf("Migrating the data of allocation %.8s from node %s\nMigrated 2.9 MiB of data\n", first.ID, first.NodeName))
	eventually(t, func() error { // and now it may go
		if _, _, err := nodes[first.NodeName].API.AllocFS().Stat(first, "alloc", nil); err == nil {
			return fmt.Errorf("%s is still there", first.ID)
		}
		return nil
	})
	wantRefusal(t, "Permission denied", failureOf(through.API.Raw().Response("/v1/internal/alloc/"+second.ID+"/inheritance", nil)))

	must(t, failureOf(through.API.Nodes().UpdateDrain(first.NodeID, nil, true, nil)))
	nodes[second.NodeName].Kill()
	must(t, errorOf(through.API.Nodes().Purge(second.NodeID, nil)))
	_, events = next("started 3000000")
	require.Contains(t, events, fmt.Sprintf("Starting without the data of allocation %.8s: its node is down", second.ID))
}
