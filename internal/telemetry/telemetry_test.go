package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/config"
)

func TestJSONLogHasNomadsKeys(t *testing.T) {
	var output bytes.Buffer
	logger := NewLog(&output, slog.LevelInfo, true).Logger().With("component", "raft", "term", 2)
	logger.Debug("hidden")
	logger.WithGroup("peer").Warn("slow", "error", errors.New("a\nb"), "after", time.Second)

	var line map[string]any
	if err := json.Unmarshal(output.Bytes(), &line); err != nil {
		t.Fatalf("%v in %s", err, &output)
	}
	for key, want := range map[string]any{
		"@level": "warn", "@message": "slow", "@module": "raft", "term": 2.0, "peer.error": "a\nb", "peer.after": "1s",
	} {
		if line[key] != want {
			t.Errorf("%s is %v, want %v", key, line[key], want)
		}
	}
	if _, err := time.Parse(time.RFC3339, line["@timestamp"].(string)); err != nil {
		t.Error(err)
	}
}

func TestMonitorHasItsOwnLevel(t *testing.T) {
	var output bytes.Buffer
	off, _ := config.ParseLogLevel("off")
	log := NewLog(&output, off, false)
	monitor := log.Monitor(slog.LevelDebug, false)
	log.Logger().Debug("one", "n", 1)
	log.Logger().Error("two")
	if got := monitor.Take(); !regexp.MustCompile(`^\S+ \[DEBUG\] agent: one: n=1\n\S+ \[ERROR\] agent: two\n$`).Match(got) || output.Len() > 0 {
		t.Errorf("the monitor got %q, and the agent's output %q", got, &output)
	}
	if monitor.Close(); log.Logger().Enabled(t.Context(), slog.LevelError) {
		t.Error("records are still made for a closed monitor")
	}
}

func TestUnreadMonitorDropsAndCounts(t *testing.T) {
	log := NewLog(io.Discard, slog.LevelError, false)
	monitor := log.Monitor(slog.LevelInfo, false)
	const kept, dropped = 4, 7
	for range kept + dropped {
		log.Logger().Info(strings.Repeat("x", maxUnread/kept))
	}
	lines := strings.Split(strings.TrimSpace(string(monitor.Take())), "\n")
	if len(lines) != kept+1 || !strings.HasSuffix(lines[kept], "dropped=7") {
		t.Errorf("got %d lines, the last of them %.200q", len(lines), lines[len(lines)-1])
	}
}

func start(t testing.TB, edit func(*config.Telemetry)) *Metrics {
	cfg := config.Dev().Telemetry
	cfg.UseNodeName = true
	edit(&cfg)
	m, err := StartMetrics(cfg, "n1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func TestPrometheusText(t *testing.T) {
	m := start(t, func(cfg *config.Telemetry) {
		cfg.PrometheusMetrics, cfg.PrefixFilter = true, []string{"-nomad.runtime", "+nomad.runtime.sys_bytes"}
	})
	jobs := []string{"gone", "a\"b\\\n}"}
	m.Add(func(gauge func(string, float64, ...string)) { gauge("job-count", 3, "job", jobs[0]) })
	metrics.IncrCounter([]string{"raft", "apply"}, 2)
	metrics.IncrCounter([]string{"raft", "apply"}, 3)
	metrics.AddSample([]string{"raft", "commitTime"}, 1.5)
	metrics.SetGauge([]string{"raft", "peers"}, 3)
	m.WritePrometheus(io.Discard, nil)
	jobs = jobs[1:]

	var text strings.Builder
	m.WritePrometheus(&text, func(string) bool { return true })
	for _, want := range []string{
		"# TYPE nomad_raft_apply counter\n" + `nomad_raft_apply{host="n1"} 5`,
		"# TYPE nomad_raft_commitTime summary\n", `nomad_raft_commitTime{host="n1",quantile="0.99"} 1.5`, `nomad_raft_commitTime_count{host="n1"} 1`,
		`nomad_raft_peers{host="n1"} 3`, `nomad_job_count{job="a\"b\\\n}",host="n1"} 3`, "nomad_runtime_sys_bytes{",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %s in:\n%s", want, &text)
		}
	}
	for _, unwanted := range []string{"gone", "num_goroutines"} {
		if strings.Contains(text.String(), unwanted) {
			t.Errorf("%s is in:\n%s", unwanted, &text)
		}
	}
}

func TestGaugesReachStatsd(t *testing.T) {
	collector, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer collector.Close()
	_ = collector.SetDeadline(time.Now().Add(time.Minute))
	start(t, func(cfg *config.Telemetry) {
		cfg.StatsdAddress, cfg.CollectionInterval, cfg.DisableHostname = collector.LocalAddr().String(), 10*time.Millisecond, true
	})
	for packet := make([]byte, 2048); !bytes.Contains(packet, []byte("nomad.runtime.num_goroutines:")); {
		if _, _, err := collector.ReadFrom(packet); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkSample(b *testing.B) {
	for name, prometheus := range map[string]bool{"default": false, "prometheus": true} {
		b.Run(name, func(b *testing.B) {
			start(b, func(cfg *config.Telemetry) { cfg.PrometheusMetrics = prometheus })
			for b.Loop() {
				metrics.AddSample([]string{"raft", "commitTime"}, 1)
			}
		})
	}
}
