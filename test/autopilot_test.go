package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestCleanupKeepsMinQuorum(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady+"autopilot { min_quorum = 4 }", "", "", "", "", "")
	leader := r.leader()
	replica := r.addServer("server { non_voting_server = true }")
	r.awaitPeers(leader, false, replica)
	dead := r.others(leader)[:2]
	dead[0].Kill()
	dead[1].Kill()
	atLeastFour := func() (voters []string) {
		found, err := peers(leader)
		must(t, err)
		if len(found[true]) < 4 {
			t.Fatalf("the voters are %v", found[true])
		}
		return found[true]
	}
	eventually(t, func() error {
		if voters := atLeastFour(); len(voters) > 4 {
			return fmt.Errorf("the voters are %v", voters)
		}
		return nil
	})
	if slices.Contains(atLeastFour(), dead[0].rpc()) {
		dead[0], dead[1] = dead[1], dead[0]
	}
	awaitStatus(t, leader, dead[0], "left")
	awaitStatus(t, leader, dead[1], "failed")

	// It goes only once another can take its place.
	r.forget(dead[0])
	r.forget(dead[1])
	r.forget(replica)
	added := r.addServer("")
	eventually(t, func() error {
		if voters := atLeastFour(); slices.Contains(voters, dead[1].rpc()) || !slices.Contains(voters, added.rpc()) {
			return fmt.Errorf("the voters are %v", voters)
		}
		return nil
	})
	r.awaitPeers(leader, false, replica)
}

func TestSpareTakesOverInItsZone(t *testing.T) {
	t.Parallel()
	zone := func(name string) string { return fmt.Sprintf("server { redundancy_zone = %q }", name) }
	r := startRegion(t, steady+"autopilot { enable_redundancy_zones = true }", zone("a"), zone("b"), zone("c"))
	a, b, c := r.servers[0], r.servers[1], r.servers[2]
	spareA, spareB := r.addServer(zone("a")), r.addServer(zone("b"))
	r.awaitPeers(c, false, spareA, spareB)
	eventually(t, func() error {
		health, _, err := c.API.Operator().AutopilotServerHealth(nil)
		if err == nil && (health.RedundancyZones["a"].FailureTolerance != 1 || health.RedundancyZones["b"].FailureTolerance != 1 || len(health.Voters) != 3) {
			return fmt.Errorf("the health is %+v", health)
		}
		return err
	})

	a.Kill()
	r.awaitVoters(c, b, spareA)
	// With the whole zone gone, another lends a voter.
	spareA.Kill()
	r.awaitVoters(c, b, spareB)
}

func TestNewerServersTakeOverOnceThereAreEnough(t *testing.T) {
	t.Parallel()
	const older, newer = `server { upgrade_version = "1.9.0" }`, `server { upgrade_version = "1.10.0" }`
	r := startRegion(t, steady+"autopilot { enable_custom_upgrades = true }", older, older, older)
	old := slices.Clone(r.servers)
	awaitUpgrade := func(status string, nonVoters int) {
		eventually(t, func() error {
			health, _, err := old[0].API.Operator().AutopilotServerHealth(nil)
			if err == nil && (health.Upgrade == nil || health.Upgrade.Status != status || len(health.Upgrade.TargetVersionNonVoters) != nonVoters) {
				return fmt.Errorf("the upgrade is %+v", health.Upgrade)
			}
			return err
		})
	}
	first, second := r.addServer(newer), r.addServer(newer)
	awaitUpgrade("await-new-voters", 2)
	stop := keepBusy(t, old[0], first)
	third := r.addServer(newer)
	r.awaitVoters(first, second, third)
	r.awaitPeers(first, false, old...)
	awaitUpgrade("await-server-removal", 0)
	stop()
}

func TestReplaceEveryServerUnderLoad(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady+"leave_on_interrupt = true", "", "", "")
	node := r.addNode(r.servers[0])
	alloc := run(t, node, "before")
	stop := keepBusy(t, node)
	for _, old := range slices.Clone(r.servers) {
		r.addServer("")
		r.awaitVoters(r.servers...)
		old.Stop()
		r.forget(old)
		r.awaitVoters(r.servers...)
	}
	stop()

	// The node was never told of these servers by its configuration.
	r.leader().Kill()
	eventually(t, func() error { return node.write("p", "after the kill") })
	run(t, node, "after")
	if now, _, err := node.API.Allocations().Info(alloc, nil); err != nil || now.ClientStatus != api.AllocClientStatusRunning {
		t.Errorf("the first allocation is %+v: %v", now, err)
	}
}
