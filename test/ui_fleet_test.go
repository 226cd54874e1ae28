package test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
)

const spreadJob = `job "api" {
  spread { attribute = "${node.unique.name}" }
  update { max_parallel = 0 }
  group "web" {
    count = 60
    task "run" {
      driver = "raw_exec"
      config { command = "sleep" }
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}`

// The browser calls a client agent, which has no state of its own to draw from.
func TestUIOfAFleet(t *testing.T) {
	t.Parallel()
	server := startAgent(t, loneServer+"\nui { enabled = false }")
	client := startAgent(t, fmt.Sprintf("client {\n enabled = true\n node_pool = \"edge\"\n servers = [%q]\n}", server.RPC))
	stop := server.simulateNodes(t, 1)
	b := openBrowser(t, client.URL)
	b.visit("/ui/")
	b.see(".tiles", "2 ready")
	b.until(`() => {
	  const sent = performance.getEntries().reduce((sum, entry) => sum + (entry.name.includes("index=") ? 0 : entry.transferSize ?? 0), 0);
	  return sent > 10e3 && sent < 150e3 ? "" : "the first page took " + sent + " bytes" }`)
	b.press("Run a job")
	b.planAndRun(spreadJob, "60 to place")
	b.see("#groups", "60 / 60")
	b.click(".menu a", "Overview")
	b.see(".tiles", "60 running")

	t.Log("beyond a few nodes the map has a square for each")
	stop()
	server.simulateNodes(t, 40)
	b.until(`() => document.querySelectorAll("muster-squares a").length === 41 ? "" : "not all nodes have a square"`)
	b.see("muster-squares .load-1", "")

	t.Log("the keyboard leads to a table, which pages and filters by its address")
	must(t, b.Keyboard.Type(input.KeyG, input.KeyA))
	b.see(".pager", "1–50 of 60")
	b.shoot("allocs")
	b.click("[rel=next]", "")
	b.see(".pager", "51–60 of 60")
	b.fill("#filter", "WEB[7]")
	b.miss(".pager", "")
	must(t, b.Reload())
	b.see("tbody tr:only-child", "api.web[7]")
	must(t, b.Keyboard.Type(input.KeyJ, input.Enter))
	b.see("h1", "api.web[7]")

	t.Log("a rebalance is shown before it is made")
	b.click(".crumbs a", "api")
	b.press("Rebalance")
	b.press("Find moves")
	b.see("#rebalance tbody", "→")
	b.shoot("rebalance")
	b.press("Move them")
	b.see("#moving", "moved")
	b.shoot("moving")
	b.press("Cancel the rest")
	b.miss("#moving", "")

	t.Log("a server that has yet to find its peers says so")
	alone := newAgent(t, t.TempDir(), "server {\n enabled = true\n bootstrap_expect = 3\n}")
	alone.joining = true
	defer alone.Kill()
	alone.Start()
	b.base = alone.URL
	for _, path := range []string{"/ui/", "/ui/jobs", "/ui/jobs/run", "/ui/allocations"} {
		b.visit(path)
		b.see("#trouble", "no leader")
	}
	must(t, b.Navigate("about:blank"))

	reply, err := http.Get(server.URL + "/ui/")
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	assert.Equal(t, "this agent's web UI is not enabled", string(text))
	for _, text := range b.takeErrors() {
		assert.Contains(t, text, "stats", "a simulated node has no statistics, and nothing else may fail")
	}
}
