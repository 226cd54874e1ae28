package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// prints runs a command against an agent, and requires its success or failure and a match in its output.
func (m *member) prints(succeeds bool, want string, args ...string) string {
	output, err := m.command("", args...).CombinedOutput()
	if (err == nil) != succeeds || !regexp.MustCompile("(?m)"+want).Match(output) {
		m.t.Fatalf("muster %s: %v, and wanted %#q in:\n%s", strings.Join(args, " "), err, want, output)
	}
	return strings.TrimSpace(string(output))
}

func TestFormAndOperateByHand(t *testing.T) {
	t.Parallel()
	const oldKey = "MDEyMzQ1Njc4OWFiY2RlZg=="
	r := newRegion(t, "global", "")
	server := steady + "server {\n enabled = true\n bootstrap_expect = 3\n encrypt = \"" + oldKey + "\"\n}"
	a, b, c := r.start(server), r.start(server), r.start(server)
	r.servers = []*member{a, b, c}
	a.prints(true, "^Joined 1 servers", "server", "join", b.gossip())
	if peers, err := a.API.Status().Peers(); err != nil || len(peers) > 0 {
		t.Fatalf("two of three servers have the peers %v: %v", peers, err)
	}
	c.prints(true, "^Joined 2 servers", "server", "join", a.gossip(), b.gossip())
	r.awaitVoters(a, b, c)
	r.awaitHealthy(a)
	a.prints(true, "^FailureTolerance: 1$", "operator", "autopilot", "health")

	old := r.leader()
	heir := r.others(old)[0]
	stop := keepBusy(t, a, b, c)
	old.prints(true, "^Transferred", "operator", "raft", "transfer-leadership", "-peer-address", heir.rpc())
	r.leader()
	stop()
	a.prints(true, "^"+heir.Name+`\.global +\S+ +\S+ +leader +true`, "operator", "raft", "list-peers")
	a.prints(true, "^"+heir.Name+`\.global +\S+ +24648 +alive +true`, "server", "members")
	a.prints(false, "transfer the leadership first", "operator", "raft", "remove-peer", "-peer-address", heir.rpc())
	a.prints(false, `id "x" was not found`, "operator", "raft", "remove-peer", "-peer-id", "x")
	old.prints(true, "^$", "simulate", "nodes", "-servers", old.rpc(), "-register-only", "-count", "3")

	b.prints(true, "updated", "operator", "autopilot", "set-config", "-min-quorum=3", "-cleanup-dead-servers=false")
	c.prints(true, "(?s)^CleanupDeadServers = false.*MinQuorum = 3\nServerStabilizationTime = 200ms$", "operator", "autopilot", "get-config")
	c.prints(false, "must be above 0", "operator", "autopilot", "set-config", "-last-contact-threshold=0")
	if updated, _, err := a.API.Operator().AutopilotCASConfiguration(&api.AutopilotConfiguration{LastContactThreshold: 1, ModifyIndex: 1}, nil); updated || err != nil {
		t.Errorf("a change with an old index gave %v, %v", updated, err)
	}

	// The new key outlasts a restart, although the configuration still has the old.
	keyring := func(succeeds bool, want string, args ...string) string {
		return a.prints(succeeds, want, append([]string{"operator", "gossip", "keyring"}, args...)...)
	}
	newKey := keyring(true, "=$", "generate")
	keyring(false, "install it first", "use", newKey)
	keyring(true, "3 servers", "install", newKey)
	keyring(true, "3 servers", "use", newKey)
	keyring(true, "3 servers", "remove", oldKey)
	old.Stop()
	old.Start()
	for _, other := range r.others(old) {
		awaitStatus(t, old, other, "alive")
	}
	keyring(true, `\AKey\n`+regexp.QuoteMeta(newKey)+`\n\z`, "list")
	stranger := r.start(server)
	stranger.prints(false, "failed to join", "server", "join", a.gossip())

	old.Kill()
	eventually(t, func() error {
		if _, _, err := heir.API.Operator().AutopilotServerHealth(nil); err == nil {
			return errors.New("all is healthy")
		}
		return nil
	})
	heir.prints(false, "^Healthy: false\nFailureTolerance: 0$", "operator", "autopilot", "health")
}

func TestMoreServersThanExpectedFormOneCluster(t *testing.T) {
	t.Parallel()
	r := newRegion(t, "global", "")
	for range 5 {
		r.servers = append(r.servers, r.start(steady+"server {\n enabled = true\n bootstrap_expect = 3\n}"))
	}
	var addresses []string
	for _, server := range r.servers[1:] {
		addresses = append(addresses, server.gossip())
	}
	_, err := r.servers[0].API.Agent().Join(addresses...)
	must(t, err)
	r.awaitVoters(r.servers...)
	r.leader()
}

func TestTwoClustersAreNotMerged(t *testing.T) {
	t.Parallel()
	r := newRegion(t, "global", "")
	const lone = "server {\n enabled = true\n bootstrap_expect = 1\n}"
	a, b := r.start(lone), r.start(lone)
	must(t, errors.Join(a.write("p", "a's"), b.write("p", "b's")))
	a.prints(true, "^Joined", "server", "join", b.gossip())
	for _, m := range []*member{a, b} {
		m.awaitLog("two cannot be merged", 1)
		r.awaitVoters(m)
	}
	must(t, errors.Join(a.expect("p", "a's", nil), b.expect("p", "b's", nil)))
}

func TestServerComesBackChanged(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	leader := r.leader()
	must(t, leader.write("p", "kept"))
	ids := func() (ids []string) {
		configuration, err := leader.API.Operator().RaftGetConfiguration(nil)
		must(t, err)
		for _, server := range configuration.Servers {
			ids = append(ids, server.ID)
		}
		return ids
	}
	founders := ids()

	moved := r.others(leader)[0]
	moved.Stop()
	moved.IP = r.subnet + "100"
	moved.configure("4-moved.hcl", fmt.Sprintf("bind_addr = %q\nserver { retry_join = [%q] }", moved.IP, leader.gossip()))
	moved.Start()
	r.awaitVoters(leader, moved, r.others(leader)[1])
	if now := ids(); !sameSet(now, founders) {
		t.Errorf("after a move the IDs are %v, not %v", now, founders)
	}

	moved.Stop()
	moved.wipe()
	moved.Start()
	eventually(t, func() error {
		if now := ids(); len(now) != 3 || sameSet(now, founders) {
			return fmt.Errorf("after a wipe the IDs are %v", now)
		}
		return nil
	})
	r.awaitVoters(leader, moved, r.others(leader)[1])
	must(t, moved.expect("p", "kept", &api.QueryOptions{AllowStale: true}))
}

// Both logs start alike by index and term, so Raft would take the new one for a part of the old.
func TestWipedFounderIsNotTakenForItsFormerSelf(t *testing.T) {
	t.Parallel()
	r := newRegion(t, "global", steady+"autopilot { cleanup_dead_servers = false }")
	founder := r.addServer("server { bootstrap_expect = 1 }")
	must(t, founder.write("p", "old"))
	other := r.addServer("")
	r.addServer("")
	r.awaitVoters(r.servers...)
	founder.Stop()
	founder.wipe()
	founder.Start()
	founder.awaitLog("expects a server with another ID", 1)
	must(t, errors.Join(founder.write("p", "new"), other.expect("p", "old", nil)))
	r.awaitVoters(founder)
}

func TestRecoverFromLostQuorum(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	survivor := r.leader()
	must(t, survivor.write("p", "kept"))
	for _, server := range r.servers {
		server.Kill()
	}
	r.servers = []*member{survivor}

	folder := filepath.Join(survivor.Dir, "data", "server")
	id, err := os.ReadFile(filepath.Join(folder, "node-id"))
	must(t, errors.Join(err, os.Mkdir(filepath.Join(folder, "raft"), 0o700)))
	file := filepath.Join(folder, "raft", "peers.json")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `[{"id": "other", "address": %q}]`, survivor.rpc()), 0o600))
	survivor.prints(false, "peers.json: it does not list this server, whose ID is "+string(id), survivor.args...)
	must(t, os.WriteFile(file, fmt.Appendf(nil, "\ufeff[{\"id\": %q, \"address\": %q, \"non_voter\": false}]\r\n", id, survivor.rpc()), 0o600))
	survivor.Start()
	must(t, errors.Join(survivor.expect("p", "kept", nil), survivor.write("p", "changed")))
	if _, err := os.Stat(file); err == nil {
		t.Error("peers.json is still there")
	}

	// The log no longer starts at its first entry, so a new server needs a snapshot.
	added := r.addServer("")
	r.awaitVoters(survivor, added)
	eventually(t, func() error { return added.expect("p", "changed", &api.QueryOptions{AllowStale: true}) })
}

func TestTwoRegions(t *testing.T) {
	t.Parallel()
	east := newRegion(t, "east", "server { bootstrap_expect = 1 }")
	west := newRegion(t, "west", steady+"server { bootstrap_expect = 3 }")
	e := east.addServer("")
	for range 3 {
		west.addServer("")
	}
	west.awaitVoters(west.servers...)
	e.prints(true, "^Joined", "server", "join", west.servers[0].gossip())
	eastNode := east.addNode(e)
	west.addNode(west.servers[0])
	if regions, err := eastNode.API.Regions().List(); err != nil || !slices.Equal(regions, []string{"east", "west"}) {
		t.Fatalf("the regions are %v: %v", regions, err)
	}
	east.awaitVoters(e)

	// Only the job itself says where it belongs.
	job := sleeper("far")
	job.Region = new("west")
	_, err := eastNode.API.Raw().Write("/v1/jobs", map[string]*api.Job{"Job": job}, nil, nil)
	must(t, err)
	if _, _, err := e.API.Jobs().Info("far", nil); err == nil {
		t.Error("the job is in the region that was asked")
	}
	eastNode.await("far\n", "alloc", "logs", "-region", "west", "-job", "far")
	eastNode.prints(false, `No path to region "north"`, "job", "status", "-region", "north")
	backup := e.Dir + "/west.snap"
	e.prints(true, "", "operator", "snapshot", "save", "-region", "west", backup)
	e.prints(false, `of region "west" and this is "east"`, "operator", "snapshot", "restore", backup)

	west.leader().Stop()
	for _, options := range []api.QueryOptions{{Region: "west"}, {Region: "west", AllowStale: true}} {
		_, _, err := eastNode.API.Jobs().Info("far", &options)
		must(t, err)
	}
}

func TestNoRemovalCostsTheQuorum(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	leader := r.leader()
	leader.prints(true, "updated", "operator", "autopilot", "set-config", "-cleanup-dead-servers=false")
	alive, dead := r.others(leader)[0], r.others(leader)[1]
	dead.Kill()
	leader.prints(false, "no quorum, since "+dead.rpc(), "operator", "raft", "remove-peer", "-peer-address", alive.rpc())
	must(t, leader.write("still", "writable"))
	leader.prints(true, "^Removed", "operator", "raft", "remove-peer", "-peer-address", dead.rpc())
}
