package test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// datagrams listens as systemd or a statsd server does, and returns its address and what reads the next message.
func datagrams(t *testing.T, network, address string) (string, func() string) {
	conn, err := net.ListenPacket(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String(), func() string {
		message := make([]byte, 1<<16)
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		n, _, err := conn.ReadFrom(message)
		require.NoError(t, err)
		return string(message[:n])
	}
}

// shortDir is for sockets, whose paths have about 100 bytes.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "s")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestSystemdHearsOfEachStateAndTasksDoNot(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	nomad, discovery := newAgent(t, t.TempDir(), durable+`client { options { "env.denylist" = "OTHER" } }`), newConsul(t, t.TempDir(), loneConsul)
	for _, a := range []*agent{nomad, discovery.agent} {
		socket, next := datagrams(t, "unixgram", filepath.Join(shortDir(t), "notify"))
		a.env = []string{"NOTIFY_SOCKET=" + socket}
		t.Cleanup(func() { a.Kill(); killProcessesIn(t, a.Dir) })
		a.Start()
		require.Equal(t, "READY=1", next())
		if a == nomad {
			a.submitJob(a.workJob(1, "env > "+out+"/env"))
			a.awaitJobStatus("work", "dead")
			env, err := os.ReadFile(out + "/env")
			require.NoError(t, err)
			require.NotContains(t, string(env), "NOTIFY_SOCKET")
		}
		for _, level := range []string{"debug", "nonsense"} { // systemd waits for the end of one that fails too
			a.configure("3-level.hcl", fmt.Sprintf("log_level = %q", level))
			a.Signal(syscall.SIGHUP)
			require.Regexp(t, `^RELOADING=1\nMONOTONIC_USEC=[1-9]\d*$`, next())
			require.Equal(t, "READY=1", next())
		}
		a.Stop()
		require.Equal(t, "STOPPING=1", next())
	}
}

func TestReloadTakesAllOrNothing(t *testing.T) {
	t.Parallel()
	logs := t.TempDir()
	c := startConsul(t, loneConsul+fmt.Sprintf("log_file = %q\ntelemetry { disable_hostname = true }", logs))
	const changes = `
service { name = "web", check { ttl = "1h" } }
dns_config { node_ttl = "42s" }
discard_check_output = true
telemetry { prefix_filter = ["-consul.runtime"] }
config_entries { bootstrap = [{ kind = "service-defaults", name = "web" }] }
session_ttl_min = "1s"
translate_wan_addrs = true
`
	type observed struct {
		Services, Entries int
		TTL               uint32
		RuntimeMetrics    bool
	}
	observe := func() observed {
		services, errServices := c.Consul.Agent().Services()
		entries, _, errEntries := c.Consul.ConfigEntries().List("service-defaults", nil)
		metrics, errMetrics := c.Consul.Agent().Metrics()
		reply, errDNS := dns.Exchange(new(dns.Msg).SetQuestion(c.Name+".node.consul.", dns.TypeA), c.DNS)
		require.NoError(t, errors.Join(errServices, errEntries, errMetrics, errDNS))
		require.NotEmpty(t, reply.Answer)
		return observed{len(services), len(entries), reply.Answer[0].Header().Ttl, strings.Contains(fmt.Sprint(metrics.Gauges), "consul.runtime")}
	}
	c.awaitSerfHealth(c.Name, "passing")
	for fault, reason := range map[string]string{
		`watches = [{ type = "key", args = ["true"] }]`:                  "Must specify a single key",
		`check { name = "c", args = ["true"], interval = "1s" }`:         "cript",
		`config_entries { bootstrap = [{ kind = "none", name = "a" }] }`: "config_entries.bootstrap",
	} {
		c.configure("3-changes.hcl", changes+fault)
		require.ErrorContains(t, c.Consul.Agent().Reload(), reason)
		require.Equal(t, observed{RuntimeMetrics: true}, observe())
	}

	require.NoError(t, os.Rename(logs+"/consul.log", logs+"/moved"))
	c.configure("3-changes.hcl", changes)
	require.NoError(t, c.Consul.Agent().Reload())
	require.Equal(t, observed{Services: 1, Entries: 1, TTL: 42}, observe())
	require.NoError(t, c.Consul.Agent().UpdateTTL("service:web", "a secret", "pass"))
	checks, err := c.Consul.Agent().Checks()
	require.NoError(t, err)
	require.Empty(t, checks["service:web"].Output)
	log, err := os.ReadFile(logs + "/consul.log")
	require.NoError(t, err)
	require.Contains(t, string(log), "session_ttl_min has changed, which takes a restart")
	require.Contains(t, string(log), "translate_wan_addrs is not supported")
	require.NotRegexp(t, "(service|dns_config|discard|prefix_filter|config_entries).* takes a restart", string(log))
}

func TestConsulsListenersKeepTheirLimits(t *testing.T) {
	t.Parallel()
	socket, authority := filepath.Join(shortDir(t), "http"), newCA(t)
	files := authority.issue("server.dc1")
	statsd, nextMetric := datagrams(t, "udp", "127.0.0.1:0")
	c := startConsul(t, loneConsul+fmt.Sprintf(`
addresses { http = "127.0.0.1 unix://%s" }
unix_sockets { mode = "0660" }
ports { https = 0 }
tls { https { cert_file = %q, key_file = %q, ca_path = %q, verify_incoming = true } }
max_query_time = "100ms"
http_config { max_header_bytes = 2000, read_header_timeout = "1h" }
limits { https_handshake_timeout = "500ms", rpc_handshake_timeout = "1h", rpc_max_conns_per_client = 1 }
telemetry { dogstatsd_addr = %q, dogstatsd_tags = ["env:test"] }
`, socket, files.ClientCert, files.ClientKey, filepath.Dir(files.CACert), statsd))

	info, err := os.Stat(socket)
	require.NoError(t, err)
	require.Equal(t, os.ModeSocket|0o660, info.Mode())
	local := consulClient(t, "unix://"+socket, "")
	_, _, err = local.KV().Get("absent", &consul.QueryOptions{WaitIndex: 1 << 40, WaitTime: time.Hour})
	require.NoError(t, err)
	_, _, err = local.KV().Get("absent", &consul.QueryOptions{Token: strings.Repeat("x", 20_000)})
	require.ErrorContains(t, err, "431")

	dial := func(address string) net.Conn {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn
	}
	hangsUp := func(conn net.Conn) error { _, err := io.ReadAll(conn); return err }
	var self struct{ DebugConfig struct{ HTTPSPort int } }
	_, err = local.Raw().Query("/v1/agent/self", &self, nil)
	require.NoError(t, err)
	https := fmt.Sprint("127.0.0.1:", self.DebugConfig.HTTPSPort)
	require.NoError(t, hangsUp(dial(https)))
	certificate, err := tls.LoadX509KeyPair(files.ClientCert, files.ClientKey)
	require.NoError(t, err)
	caller := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true}}}
	eventually(t, func() error { // a busy machine may miss the timeout
		reply, err := caller.Get("https://" + https + "/v1/status/leader")
		if err != nil {
			return err
		}
		return reply.Body.Close()
	})

	ended := make(chan error, 2)
	for _, conn := range []net.Conn{dial(c.RPC), dial(c.RPC)} {
		go func() { ended <- hangsUp(conn) }()
	}
	require.NoError(t, <-ended)

	for metric := ""; !strings.Contains(metric, ".runtime.num_goroutines:"); {
		metric = nextMetric()
		require.Contains(t, metric, "env:test")
	}
	c.Stop()
	require.NoFileExists(t, socket)
}

func TestDownPolicyDenyForgetsTokensWithoutServers(t *testing.T) {
	t.Parallel()
	const acls = `acl { enabled = true, default_policy = "deny", down_policy = "deny", tokens { initial_management = "root", agent = "root" } }` + "\n"
	server := startConsul(t, loneConsul+acls)
	client := startConsul(t, joining(server)+acls)
	_, err := client.Consul.Agent().Self()
	require.NoError(t, err)
	server.Kill()
	awaitValue(t, true, func() bool {
		_, err := client.Consul.Agent().Self()
		return err != nil && strings.Contains(err.Error(), "cannot check the token")
	})
}

func TestJobLimitsAndDenials(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	a := startAgent(t, durable+`
server { job_default_priority = 150, job_max_priority = 200, job_max_count = 2 }
client { options { "driver.denylist" = "exec,docker,podman" } }
plugin "raw_exec" {
  config { enabled = true, denied_envvars = ["NOMAD_ALLOC_*"] }
}`)
	jobs := a.API.Jobs()
	nodes, _, err := a.API.Nodes().List(nil)
	require.NoError(t, err)
	require.Len(t, nodes[0].Drivers, 1)

	wantRefusal(t, "job_max_count: 3 > 2", errorOf(jobs.Register(a.workJob(3, "true"), nil)))
	job := a.workJob(1, "env > "+out+"/env")
	job.Priority = new(201)
	wantRefusal(t, "between [1, 200]", errorOf(jobs.Register(job, nil)))
	job.Priority = nil
	a.submitJob(job)
	require.Equal(t, 150, *a.readJob("work").Priority)
	wantRefusal(t, "job_max_count: 3 > 2", errorOf(jobs.Scale("work", "g", new(3), "", false, nil, nil)))
	a.awaitJobStatus("work", "dead")
	env, err := os.ReadFile(out + "/env")
	require.NoError(t, err)
	require.Contains(t, string(env), "NOMAD_TASK_NAME")
	require.NotContains(t, string(env), "NOMAD_ALLOC_")

	a.Stop()
	a.configure("3-ids.hcl", fmt.Sprintf(`plugin "raw_exec" { config { enabled = true, denied_host_uids = "%d" } }`, os.Getuid()))
	a.Start()
	job.ID = new("denied")
	a.submitJob(job)
	a.awaitJobStatus("denied", "dead")
	allocs, _, err := a.API.Jobs().Allocations("denied", true, nil)
	require.NoError(t, err)
	var events string
	for _, event := range allocs[0].TaskStates["t"].Events {
		events += event.DisplayMessage + "\n"
	}
	require.Contains(t, events, "does not let raw_exec tasks run as the user ID")
}

func TestNodeDrainsBeforeItLeaves(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "acl { enabled = true }\nserver { enabled = true, bootstrap_expect = 1 }")
	plugins := t.TempDir()
	node := newAgent(t, t.TempDir(), fmt.Sprintf(`
leave_on_interrupt = true
client {
  enabled = true
  servers = [%q]
  host_volume_plugin_dir = %q
  drain_on_shutdown { force = true }
}
plugin "raw_exec" { config { enabled = true } }`, server.RPC, plugins))
	node.Token = server.Token
	t.Cleanup(func() { node.Kill(); killProcessesIn(t, node.Dir) })
	node.Start()
	server.submitJob(server.workJob(1, "sleep 600"))
	alloc := func() *api.AllocationListStub {
		allocs, _, err := server.API.Jobs().Allocations("work", true, nil)
		require.NoError(t, err)
		return append(allocs, new(api.AllocationListStub))[0]
	}
	awaitValue(t, "running", func() string { return alloc().ClientStatus })
	row := func() *api.Node {
		row, _, err := server.API.Nodes().Info(alloc().NodeID, nil)
		require.NoError(t, err)
		return row
	}

	// A reload measures the machine again.
	require.NoError(t, os.WriteFile(plugins+"/late", []byte("#!/bin/sh\necho '{\"version\": \"1.0.0\"}'"), 0o700))
	node.Signal(syscall.SIGHUP)
	awaitValue(t, "1.0.0", func() string { return row().Attributes["plugins.host_volume.late.version"] })

	node.Stop()
	require.Equal(t, "complete", alloc().ClientStatus)
	require.Equal(t, "ineligible", row().SchedulingEligibility)
}
