package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/test/differential"
	"github.com/muster/muster/test/sandbox"
)

// twinNomad configures Nomad and muster alike.
const twinNomad = durable + `
name = "twin-agent"
server { encrypt = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=" }
client {
  network_interface = "lo"
  node_class        = "small"
  cpu_total_compute = 4000
  memory_total_mb   = 4096
  meta { rack = "r1" }
  gc_disk_usage_threshold = 100
}
telemetry {
  prometheus_metrics         = true
  publish_allocation_metrics = true
  publish_node_metrics       = true
}
`

// startTwins starts Nomad and muster with one configuration. It needs a sandbox, as Nomad's client needs root.
func startTwins(t *testing.T, config string) (nomad, muster *differential.Side) {
	a := newAgent(t, t.TempDir(), twinNomad+fmt.Sprintf("client { cgroup_parent = %q }\n", sandbox.Cgroup())+config)
	a.joining = true // so that the script may bootstrap
	t.Cleanup(func() { a.Kill(); killProcessesIn(t, a.Dir) })
	a.Start()
	side := func(url string) *differential.Side {
		return &differential.Side{URL: url, Vars: map[string]string{"http": strings.TrimPrefix(url, "http://"), "none": "00000000-0000-4000-8000-000000000001"}}
	}
	nomad, muster = side(startRealNomad(t, twinNomad+config)), side(a.URL)
	nomad.Wrapping = regexp.MustCompile(`^(.*1 error occurred:\n\t\* |RPC Error:: \d+,|failed to create result paginator: )`)
	return nomad, muster
}

func TestRepliesAreNomads(t *testing.T) {
	t.Parallel()
	installed(t, "nomad")
	if !sandbox.Enter(t) {
		return
	}
	nomad, muster := startTwins(t, "acl { enabled = true }")
	if err := differential.Run(t.Context(), "testdata/parity/nomad.txtar", "testdata/parity/nomad.differences", nomad, muster); err != nil {
		t.Error(err)
	}
}

func TestNomadsOwnCLI(t *testing.T) {
	t.Parallel()
	runWithPeer(t, "nomad", "testdata/parity/nomad_cli")
}

// runWithPeer runs scripts in which a name is the real program's, and not muster's.
func runWithPeer(t *testing.T, name, scripts string) {
	dir := t.TempDir()
	must(t, os.Symlink(installed(t, name), filepath.Join(dir, name)))
	runScripts(t, scripts, func(env *testscript.Env) error {
		err := setUpScript(env)
		env.Setenv("PATH", dir+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("CHECKPOINT_DISABLE", "1")
		return err
	})
}
