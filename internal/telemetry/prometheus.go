package telemetry

import (
	"io"
	"strings"
	"time"

	exposition "github.com/VictoriaMetrics/metrics"
	metrics "github.com/hashicorp/go-metrics/compat"
)

// quantileWindow is how far back a summary's quantiles look.
const quantileWindow = time.Minute

var quantiles = []float64{0.5, 0.9, 0.99}

// A prometheusSink keeps the totals of counters and samples since the start.
type prometheusSink struct {
	metrics.BlackholeSink
	totals *exposition.Set
}

func newPrometheusSink() *prometheusSink {
	exposition.ExposeMetadata(true)
	return &prometheusSink{totals: exposition.NewSet()}
}

func (s *prometheusSink) IncrCounterWithLabels(key []string, value float32, labels []metrics.Label) {
	s.totals.GetOrCreateFloatCounter(series(strings.Join(key, "."), labels)).Add(float64(value))
}

func (s *prometheusSink) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	s.totals.GetOrCreateSummaryExt(series(strings.Join(key, "."), labels), quantileWindow, quantiles).Update(float64(value))
}

// HasPrometheus reports whether the configuration lets WritePrometheus be called.
func (m *Metrics) HasPrometheus() bool { return m.prometheus != nil }

// WritePrometheus writes all metrics in Prometheus's text format.
func (m *Metrics) WritePrometheus(to io.Writer, sees func(namespace string) bool) {
	now := exposition.NewSet()
	for _, gauge := range m.gauges(sees) {
		now.GetOrCreateGauge(series(gauge.Name, gauge.Labels), nil).Set(float64(gauge.Value))
	}
	now.WritePrometheus(to)
	m.prometheus.totals.WritePrometheus(to)
	exposition.WriteProcessMetrics(to)
	exposition.WriteFDMetrics(to)
}

// series spells a metric as Prometheus does, such as nomad_raft_apply{host="a"}.
func series(name string, labels []metrics.Label) string {
	if len(labels) == 0 {
		return identifier(name)
	}
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = identifier(label.Name) + `="` + escaper.Replace(strings.ToValidUTF8(label.Value, "\uFFFD")) + `"`
	}
	return identifier(name) + "{" + strings.Join(pairs, ",") + "}"
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func identifier(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}
