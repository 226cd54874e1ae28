package test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

const denyingConsul = `
node_name = "peer"
acl {
  enabled        = true
  default_policy = "deny"
  tokens { master = "root", agent = "root" }
}
`

// agentsToken may register any service but one, and read the keys under app/.
func agentsToken(t *testing.T, admin *consul.Client) string {
	eventually(t, func() error { return errorOf(admin.ACL().TokenReadSelf(nil)) })
	return consulToken(t, admin, "muster", `
agent_prefix "" { policy = "read" }
node_prefix "" { policy = "read" }
service_prefix "" { policy = "write" }
service "barred" { policy = "read" }
key_prefix "app/" { policy = "read" }`).SecretID
}

// registered describes a Consul agent's instances of a service, each by its tags and its checks' states.
func registered(t *testing.T, client *consul.Client, name string) func() []string {
	return func() (instances []string) {
		_, found, err := client.Agent().AgentHealthServiceByName(name)
		if err != nil {
			return []string{err.Error()}
		}
		for _, instance := range found {
			words := instance.Service.Tags
			slices.SortFunc(instance.Checks, func(a, b *consul.HealthCheck) int { return strings.Compare(a.Name, b.Name) })
			for _, check := range instance.Checks {
				words = append(words, check.Status)
			}
			instances = append(instances, strings.Join(words, " "))
		}
		slices.Sort(instances)
		return instances
	}
}

// awaitEvent waits until an allocation's task t has had an event with some text.
func (a *agent) awaitEvent(alloc, text string) (state *api.TaskState) {
	eventually(a.t, func() error {
		info, _, err := a.API.Allocations().Info(alloc, nil)
		if err != nil || info.TaskStates["t"] == nil {
			return errors.Join(errors.New("the task has no state"), err)
		}
		var said []string
		state = info.TaskStates["t"]
		for _, event := range state.Events {
			said = append(said, event.DisplayMessage)
		}
		if !strings.Contains(strings.Join(said, "\n"), text) {
			return fmt.Errorf("no event has %q: %q", text, said)
		}
		return nil
	})
	return state
}

func TestJobsOnARealConsul(t *testing.T) {
	t.Parallel()
	address, process := runRealConsul(t, denyingConsul)
	admin := consulClient(t, address, "root")
	a := startAgent(t, durable+fmt.Sprintf(`
consul { address = %q, token = %q }
client { template { use_client_consul_token = true } }
discovery { enabled = true, ports { http = 0 } }`, address, agentsToken(t, admin)))
	others := map[string]string{"_nomad-task-1-t-other-http": "", "_muster-task-2-t-other-http": "another node", "by-hand": ""}
	for id, owner := range others {
		must(t, admin.Agent().ServiceRegister(&consul.AgentServiceRegistration{ID: id, Name: "other", Meta: map[string]string{"muster-owner": owner}}))
	}
	put := func(value string) {
		must(t, failureOf(admin.KV().Put(&consul.KVPair{Key: "app/a", Value: []byte(value)}, nil)))
	}
	put("one")

	// What cannot work says so.
	submitGroup(t, a, "barred", `service { name = "barred" }
update {
  min_healthy_time = "1ms"
  healthy_deadline = "2s"
}`+shellTask("t", "", countsHangups))
	submitGroup(t, a, "meshed", `service {
  name = "meshed"
  connect { native = true }
}`+shellTask("t", "", countsHangups))
	submitGroup(t, a, "prying", shellTask("t", `template {
  destination = "local/token"
  data        = "{{ key \"../acl/token/self\" }}"
}`, countsHangups))
	// Consul's own probe restarts a task.
	submitGroup(t, a, "deaf", `network {
  port "http" {}
}`+shellTask("t", `service {
  name = "deaf"
  port = "http"
  check {
    type     = "tcp"
    interval = "1s"
    timeout  = "1s"
    check_restart {
      limit = 1
      grace = "1ms"
    }
  }
}`, countsHangups))
	submitGroup(t, a, "reader", `constraint {
  attribute = "${attr.unique.consul.name}"
  value     = "peer"
}
service {
  name     = "own"
  provider = "nomad"
}`+shellTask("t", `template {
  destination = "local/out"
  change_mode = "noop"
  data        = "{{ key \"app/a\" }} {{ (node).Node.Node }} {{ len (service \"web\") }}"
}`, countsHangups))

	const group = "update { canary = 1 }\nshutdown_delay = \"1h\""
	const service = `tags = ["live"]
canary_tags = ["canary"]
meta { index = "${NOMAD_ALLOC_INDEX}" }
weights { passing = 7 }
tagged_addresses { wan = "192.0.2.1:80" }
check {
  name     = "probed"
  type     = "tcp"
  interval = "1s"
  timeout  = "1m"
  check_restart { limit = 1 }
}
check {
  name     = "scripted"
  type     = "script"
  task     = "t"
  command  = "/bin/echo"
  args     = ["fine"]
  interval = "1s"
  timeout  = "1m"
}`
	submit := func(version string) {
		job := a.webJob(version, group, service)
		checks := job.TaskGroups[0].Services[0].Checks
		checks[len(checks)-1].Interval = checks[0].Interval // Consul's first probe may come a whole interval late
		checks[0].CheckRestart.Grace = new(patience)
		a.submitJob(job)
	}
	web := registered(t, admin, "web")
	submit("one")
	a.awaitDeployment(0)
	wantValue(t, []string{"live passing passing passing"}, web())
	_, instances, err := admin.Agent().AgentHealthServiceByName("web")
	must(t, err)
	first, instance := placedOn(t, a, "web"), instances[0].Service
	wantValue(t, "_muster-task-"+first.ID+"-group-g-web-http", instance.ID)
	wantValue(t, map[string]string{"external-source": "nomad", "index": "0", "muster-owner": a.nodeID()}, instance.Meta)
	wantValue(t, consul.AgentWeights{Passing: 7, Warning: 1}, instance.Weights)
	wantValue(t, consul.ServiceAddress{Address: "192.0.2.1", Port: 80}, instance.TaggedAddresses["wan"])
	wantValue(t, nil, healthyTags(t, consulClient(t, a.DiscoveryURL(), "")))

	reader := placedOn(t, a, "reader")
	reads := func(want string) { reader.awaitFile("t/local/out", func(text string) bool { return text == want }) }
	reads("one peer 1")
	awaitValue(t, 1, func() int { own, _, _ := a.API.Services().Get("own", nil); return len(own) })
	wantValue(t, nil, registered(t, admin, "own")())
	barred := placedOn(t, a, "barred").ID
	a.awaitEvent(barred, `Consul refuses service "barred": Permission denied`)
	awaitValue(t, true, func() bool {
		status := awaitAllocStatus(t, a, barred, "running").DeploymentStatus
		return status != nil && status.Healthy != nil && !*status.Healthy
	})
	must(t, errorOf(a.API.Jobs().Deregister("barred", false, nil)))
	a.awaitEvent(placedOn(t, a, "meshed").ID, `service "meshed" uses connect, which needs the built-in catalog`)
	a.awaitEvent(placedOn(t, a, "prying").ID, "Missing: kv.block(../acl/token/self)")
	placedOn(t, a, "deaf").starts("t", 2)
	must(t, errorOf(a.API.Jobs().Deregister("deaf", false, nil)))

	// Consul dies, and comes back without one service and with one that has stopped meanwhile.
	submitGroup(t, a, "brief", `service { name = "brief" }`+shellTask("t", "", countsHangups))
	awaitValue(t, []string{""}, registered(t, admin, "brief"))
	must(t, process.Process.Kill())
	_ = process.Wait() // it was killed
	a.awaitEvent(first.ID, "Consul does not answer")
	must(t, errorOf(a.API.Jobs().Deregister("brief", false, nil)))
	for _, folder := range []string{"services", "checks"} {
		files, _ := filepath.Glob(filepath.Join(process.Dir, "data", folder, "*"))
		for _, file := range files {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), first.ID) {
				must(t, os.Remove(file))
			}
		}
	}
	startPeer(t, process.Dir, "consul", process.Args[1:]...)
	awaitValue(t, []string{"live passing passing passing"}, web)
	awaitValue(t, nil, registered(t, admin, "brief"))
	wantValue(t, 0, a.awaitEvent(first.ID, "Consul answers again").Restarts)
	put("two")
	reads("two peer 1")

	// After a crash the agent removes what is its own and no longer wanted, and mends what was changed.
	a.Kill()
	must(t, admin.Agent().ServiceRegister(&consul.AgentServiceRegistration{ID: "_muster-task-gone", Name: "web", Meta: instance.Meta}))
	must(t, admin.Agent().ServiceRegister(&consul.AgentServiceRegistration{ID: instance.ID, Name: "web", Tags: []string{"altered"}}))
	a.Start()
	awaitValue(t, []string{"live passing passing passing"}, web)

	submit("two")
	awaitValue(t, []string{"canary passing passing passing", "live passing passing passing"}, web)
	eventually(t, func() error {
		d, _, err := a.API.Jobs().LatestDeployment("web", nil)
		must(t, err)
		return errorOf(a.API.Deployments().PromoteAll(d.ID, nil))
	})
	awaitValue(t, []string{"live passing passing passing"}, web)
	a.awaitEvent(first.ID, "Waiting for shutdown_delay")
	must(t, errorOf(a.API.Jobs().Deregister("web", false, nil)))
	awaitValue(t, nil, web)
	awaitAllocStatus(t, a, first.ID, "running")

	a.Stop()
	left, err := admin.Agent().Services()
	must(t, err)
	require.ElementsMatch(t, slices.Collect(maps.Keys(others)), slices.Collect(maps.Keys(left)))
}

func TestAgentsMeetThroughARealConsul(t *testing.T) {
	t.Parallel()
	authority, https := newCA(t), unusedPorts(t, 1)[0]
	theirs, ours, socket := authority.issue("consul"), authority.issue("agent"), filepath.Join(t.TempDir(), "s")
	admin := consulClient(t, startRealConsul(t, denyingConsul+fmt.Sprintf(`
addresses { http = "127.0.0.1 unix://%s" }
ports { https = %d }
ca_file   = %q
cert_file = %q
key_file  = %q
verify_incoming_https = true`, socket, https, theirs.CACert, theirs.ClientCert, theirs.ClientKey)), "root")
	token := agentsToken(t, admin)
	must(t, failureOf(admin.KV().Put(&consul.KVPair{Key: "app/a", Value: []byte("secret")}, nil)))
	start := func(config string) *agent {
		a := newAgent(t, t.TempDir(), config+fmt.Sprintf("\nconsul { token = %q }", token))
		t.Cleanup(func() {
			a.Kill()
			if killProcessesIn(t, a.Dir); t.Failed() {
				t.Logf("the agent's log:\n%s", a.Log())
			}
		})
		a.joining = true
		a.Start()
		return a
	}
	secure := fmt.Sprintf(`
server { enabled = true, bootstrap_expect = 2 }
consul { address = "localhost:%d", ssl = true, ca_file = %q, cert_file = %q, key_file = %q, tags = ["blue"] }`, https, ours.CACert, ours.ClientCert, ours.ClientKey)
	server := start(`name = "one"` + secure)
	start(`name = "two"` + secure)
	node := start(fmt.Sprintf(`
client { enabled = true }
plugin "raw_exec" { config { enabled = true } }
consul { address = "unix://%s" }`, socket))
	node.joining = false
	eventually(t, node.ready)

	// Unless they are lent the token, templates read what anybody may.
	submitGroup(t, server, "reader", shellTask("t", `template {
  destination = "local/out"
  data        = "{{ key \"app/a\" }}"
}`, countsHangups))
	reader := placedOn(t, node, "reader")
	server.awaitEvent(reader.ID, "Missing: kv.block(app/a)")
	_, _, err := admin.ACL().TokenUpdate(&consul.ACLToken{
		AccessorID: "00000000-0000-0000-0000-000000000002", Policies: []*consul.ACLLink{{Name: "muster"}},
	}, nil)
	must(t, err)
	wantValue(t, "secret", reader.read("t/local/out"))

	awaitValue(t, []string{
		"http blue passing", "http blue passing", "muster-rpc blue passing", "muster-rpc blue passing", "muster-serf blue passing", "muster-serf blue passing",
	}, registered(t, admin, "muster"))
	awaitValue(t, []string{"http passing"}, registered(t, admin, "muster-client"))
	node.Stop()
	wantValue(t, nil, registered(t, admin, "muster-client")())
}
