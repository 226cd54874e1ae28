package telemetry

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// A recentSink keeps the last two intervals of counters and samples, and the latest gauges.
// The library's own spells out a name at each use, which is a tenth of the cost of a small request.
type recentSink struct {
	metrics.BlackholeSink
	length, retention time.Duration

	mu            sync.Mutex
	current, last interval
	gauges        map[string]setGauge
}

type interval struct {
	start             time.Time
	counters, samples map[string]metrics.SampledValue
}

type setGauge struct {
	metrics.GaugeValue
	at time.Time
}

// appendName spells a series as a map's key, with no allocation for one that is known.
func appendName(name []byte, key []string, labels []metrics.Label) []byte {
	for _, part := range key {
		name = append(append(name, part...), '.')
	}
	for _, label := range labels {
		name = append(append(append(append(name, ';'), label.Name...), '='), label.Value...)
	}
	return name
}

func displayName(key []string) string { return strings.ReplaceAll(strings.Join(key, "."), " ", "_") }

// now returns the present interval. The caller holds the lock.
func (s *recentSink) now() *interval {
	if now := time.Now(); now.Sub(s.current.start) >= s.length {
		s.last, s.current = s.current, interval{now.Truncate(s.length), map[string]metrics.SampledValue{}, map[string]metrics.SampledValue{}}
	}
	return &s.current
}

func (s *recentSink) ingest(series map[string]metrics.SampledValue, key []string, value float32, labels []metrics.Label) {
	name := appendName(make([]byte, 0, 192), key, labels)
	found, ok := series[string(name)]
	if !ok {
		found = metrics.SampledValue{Name: displayName(key), DisplayLabels: displayed(labels), AggregateSample: new(metrics.AggregateSample)}
		series[string(name)] = found
	}
	found.Ingest(float64(value), s.length.Seconds())
}

func (s *recentSink) IncrCounterWithLabels(key []string, value float32, labels []metrics.Label) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ingest(s.now().counters, key, value, labels)
}

func (s *recentSink) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ingest(s.now().samples, key, value, labels)
}

func (s *recentSink) SetGaugeWithLabels(key []string, value float32, labels []metrics.Label) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gauges[string(appendName(nil, key, labels))] = setGauge{metrics.GaugeValue{Name: displayName(key), Value: value, Labels: labels}, time.Now()}
}

// setGauges returns the latest value of each gauge that was set within the retention.
func (s *recentSink) setGauges() (gauges []metrics.GaugeValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.gauges, func(_ string, g setGauge) bool { return time.Since(g.at) > s.retention })
	for _, name := range slices.Sorted(maps.Keys(s.gauges)) {
		gauges = append(gauges, s.gauges[name].GaugeValue)
	}
	return gauges
}

// summary describes the last whole interval, or the first while it lasts.
func (s *recentSink) summary() metrics.MetricsSummary {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := s.now()
	if !s.last.start.IsZero() {
		shown = &s.last
	}
	return metrics.MetricsSummary{
		Timestamp: shown.start.Round(time.Second).UTC().String(), Points: []metrics.PointValue{},
		Counters: sampled(shown.counters), Samples: sampled(shown.samples),
	}
}

func sampled(series map[string]metrics.SampledValue) []metrics.SampledValue {
	values := []metrics.SampledValue{}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		value := series[name]
		value.AggregateSample = new(*value.AggregateSample)
		value.Mean, value.Stddev = value.AggregateSample.Mean(), value.AggregateSample.Stddev()
		values = append(values, value)
	}
	return values
}
