package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/go-metrics/compat/datadog"

	"github.com/muster/muster/internal/config"
)

// A Source reports gauges when they are asked for, so that an agent that nobody watches
// does no work for them. Labels are names and values in turn.
type Source = func(gauge func(name string, value float64, labels ...string))

// Metrics holds the process's metrics, under Nomad's names. Counters and samples
// arrive through go-metrics' global functions, which Raft and Serf use too.
type Metrics struct {
	global     *metrics.Metrics
	recent     *recentSink
	prometheus *prometheusSink // nil unless it is enabled
	pushed     metrics.FanoutSink

	mu       sync.Mutex
	settings metrics.Config
	sources  []Source

	stop    context.CancelFunc
	pushing sync.WaitGroup
}

// StartMetrics begins to gather. Close the result.
func StartMetrics(cfg config.Telemetry, nodeName string) (*Metrics, error) {
	m := &Metrics{
		settings: settingsFor(cfg, nodeName), sources: []Source{runtimeGauges},
		recent: &recentSink{length: cfg.InMemoryCollectionInterval, retention: cfg.InMemoryRetentionPeriod, gauges: map[string]setGauge{}},
	}
	if cfg.StatsdAddress != "" {
		sink, err := metrics.NewStatsdSink(cfg.StatsdAddress)
		if err != nil {
			return nil, fmt.Errorf("telemetry.statsd_address: %w", err)
		}
		m.pushed = append(m.pushed, sink)
	}
	if cfg.StatsiteAddress != "" {
		sink, err := metrics.NewStatsiteSink(cfg.StatsiteAddress)
		if err != nil {
			return nil, fmt.Errorf("telemetry.statsite_address: %w", err)
		}
		m.pushed = append(m.pushed, sink)
	}
	if cfg.DataDogAddress != "" {
		sink, err := datadog.NewDogStatsdSink(cfg.DataDogAddress, "") // with a host name it would cut that word out of metrics' names
		if err != nil {
			return nil, fmt.Errorf("cannot send metrics to Datadog: %w", err)
		}
		sink.SetTags(cfg.DataDogTags)
		m.pushed = append(m.pushed, sink)
	}
	sinks := append(metrics.FanoutSink{m.recent}, m.pushed...)
	if cfg.PrometheusMetrics {
		m.prometheus = newPrometheusSink()
		sinks = append(sinks, m.prometheus)
	}
	var ctx context.Context
	if ctx, m.stop = context.WithCancel(context.Background()); len(m.pushed) > 0 {
		m.pushing.Go(func() { m.push(ctx, cfg.CollectionInterval) })
	}
	var err error
	m.global, err = metrics.NewGlobal(new(m.settings), sinks)
	return m, err
}

func settingsFor(cfg config.Telemetry, nodeName string) metrics.Config {
	settings := *metrics.DefaultConfig(cmp.Or(cfg.Prefix, "nomad"))
	settings.EnableRuntimeMetrics = false // it would stop the world every second; see runtimeGauges
	settings.EnableHostname, settings.EnableHostnameLabel = !cfg.DisableHostname && cfg.HostInNames, !cfg.DisableHostname && !cfg.HostInNames
	if cfg.UseNodeName {
		settings.HostName = nodeName
	}
	settings.FilterDefault = cfg.FilterDefault
	settings.AllowedPrefixes, settings.BlockedPrefixes = splitFilter(cfg.PrefixFilter)
	return settings
}

func splitFilter(rules []string) (allowed, blocked []string) {
	for _, rule := range rules {
		if prefix, allows := strings.CutPrefix(rule, "+"); allows {
			allowed = append(allowed, prefix)
		} else {
			blocked = append(blocked, strings.TrimPrefix(rule, "-"))
		}
	}
	return allowed, blocked
}

// Filter replaces the rules of prefix_filter.
func (m *Metrics) Filter(rules []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settings.AllowedPrefixes, m.settings.BlockedPrefixes = splitFilter(rules)
	m.global.UpdateFilter(m.settings.AllowedPrefixes, m.settings.BlockedPrefixes)
}

// Add adds a source of gauges.
func (m *Metrics) Add(source Source) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources = append(m.sources, source)
}

// Close stops sending gauges. The sinks stay open, since the libraries may still write to them.
func (m *Metrics) Close() error {
	m.stop()
	m.pushing.Wait()
	return nil
}

func (m *Metrics) push(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			m.collect(m.pushed)
		}
	}
}

// collect puts the sources' gauges through the same naming and filter as all other metrics.
func (m *Metrics) collect(into metrics.MetricSink) {
	m.mu.Lock()
	settings, sources := m.settings, m.sources
	m.mu.Unlock()
	named, _ := metrics.New(&settings, into) // it has no way to fail
	for _, source := range sources {
		source(func(name string, value float64, pairs ...string) {
			named.SetGaugeWithLabels(strings.Split(name, "."), float32(value), labelsOf(pairs))
		})
	}
}

func labelsOf(pairs []string) (labels []metrics.Label) {
	for pair := range slices.Chunk(pairs, 2) {
		labels = append(labels, metrics.Label{Name: pair[0], Value: pair[1]})
	}
	return labels
}

func displayed(labels []metrics.Label) map[string]string {
	shown := map[string]string{}
	for _, label := range labels {
		shown[label.Name] = label.Value
	}
	return shown
}

// gauges returns those of the sources, and the latest of each that was set lately.
// It leaves out those of namespaces that the caller does not see.
func (m *Metrics) gauges(sees func(namespace string) bool) []metrics.GaugeValue {
	all := &gaugeList{}
	for _, gauge := range m.recent.setGauges() {
		all.SetGaugeWithLabels([]string{gauge.Name}, gauge.Value, gauge.Labels)
	}
	m.collect(all)
	all.gauges = slices.DeleteFunc(all.gauges, func(g metrics.GaugeValue) bool {
		namespace, owned := g.DisplayLabels["namespace"]
		return owned && !sees(namespace)
	})
	slices.SortStableFunc(all.gauges, func(a, b metrics.GaugeValue) int { return cmp.Compare(a.Name, b.Name) })
	return all.gauges
}

type gaugeList struct {
	metrics.BlackholeSink
	gauges []metrics.GaugeValue
}

func (l *gaugeList) SetGaugeWithLabels(key []string, value float32, labels []metrics.Label) {
	l.gauges = append(l.gauges, metrics.GaugeValue{Name: strings.Join(key, "."), Value: value, Labels: labels, DisplayLabels: displayed(labels)})
}

// Summary returns the counters and samples of the last whole interval, and the gauges as they are now.
func (m *Metrics) Summary(sees func(namespace string) bool) metrics.MetricsSummary {
	summary := m.recent.summary()
	summary.Gauges = m.gauges(sees)
	return summary
}

func runtimeGauges(gauge func(string, float64, ...string)) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	gauge("runtime.num_goroutines", float64(runtime.NumGoroutine()))
	gauge("runtime.alloc_bytes", float64(memory.Alloc))
	gauge("runtime.sys_bytes", float64(memory.Sys))
	gauge("runtime.malloc_count", float64(memory.Mallocs))
	gauge("runtime.free_count", float64(memory.Frees))
	gauge("runtime.heap_objects", float64(memory.HeapObjects))
	gauge("runtime.total_gc_pause_ns", float64(memory.PauseTotalNs))
	gauge("runtime.total_gc_runs", float64(memory.NumGC))
}
