package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// prometheusConfig has no nomad_sd_configs, which neither Debian's nor conda-forge's Prometheus knows.
const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
- job_name: by-consul
  consul_sd_configs: [{server: %q, tags: [metrics], refresh_interval: 1s}]
  relabel_configs:
  - {source_labels: [__meta_consul_service], target_label: service}
  - {source_labels: [__meta_consul_health], target_label: health}
- job_name: agent
  metrics_path: /v1/metrics
  params: {format: [prometheus]}
  static_configs: [{targets: [%q]}]
`

func TestPrometheusFindsAndScrapesTasksAndAgents(t *testing.T) {
	t.Parallel()
	if version, _ := exec.Command(installed(t, "prometheus"), "--version").CombinedOutput(); strings.Contains(string(version), "+ds") {
		t.Skip("Debian builds Prometheus without discovery through Consul")
	}
	a := startAgent(t, "telemetry {\n prometheus_metrics = true\n publish_allocation_metrics = true\n}", "-dev")
	a.submitWeb("web_answer 42\n", "count = 2", `tags = ["metrics"]`)
	a.awaitDeployment(0)
	nodes, _, err := a.API.Nodes().List(nil)
	must(t, err)
	_, err = a.API.Nodes().ToggleEligibility(nodes[0].ID, false, nil)
	must(t, err)

	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", unusedPorts(t, 1)[0])
	config := fmt.Appendf(nil, prometheusConfig, strings.TrimPrefix(a.DiscoveryURL(), "http://"), strings.TrimPrefix(a.URL, "http://"))
	must(t, os.WriteFile(filepath.Join(dir, "config.yml"), config, 0o644))
	startPeer(t, dir, "prometheus", "--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	for query, want := range map[string]string{
		`sum(web_answer{job="by-consul", service="web", health="passing"})`:                               "84",
		`nomad_nomad_job_summary_running{exported_job="web"}`:                                             "2",
		`sum(nomad_client_allocs_running{task="t"})`:                                                      "2",
		`count(nomad_client_allocs_memory_rss > 0)`:                                                       "2",
		`nomad_client_allocations_running{node_status="ready", node_scheduling_eligibility="ineligible"}`: "2",
		`count(go_goroutines > 0) + count(process_resident_memory_bytes > 0)`:                             "2",
	} {
		awaitValue(t, query+" "+want, func() string { return query + " " + askPrometheus(address, query) })
	}
}

// askPrometheus returns the value of a query that has one, or else what went wrong.
func askPrometheus(address, query string) string {
	reply, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query)) //nolint:noctx // the server ends with the test
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil || len(answer.Data.Result) != 1 {
		return fmt.Sprint(answer, err)
	}
	return answer.Data.Result[0].Value[1].String()
}
