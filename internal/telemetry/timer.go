package telemetry

import (
	"strings"
	"sync"
	"time"

	exposition "github.com/VictoriaMetrics/metrics"
	metrics "github.com/hashicorp/go-metrics/compat"
)

// A Timer is a sample whose name is worked out once. The library spells and filters
// a name at each use, which would be a tenth of the cost of a small request.
type Timer struct {
	metrics.BlackholeSink
	owner      *Metrics
	key        []string // nil if it is filtered out
	labels     []metrics.Label
	prometheus *exposition.Summary

	mu        sync.Mutex
	intervals [2]interval // the latest first
}

type interval struct {
	start time.Time
	metrics.AggregateSample
}

// NewTimer returns the timer of a name. Labels are names and values in turn.
func (m *Metrics) NewTimer(name string, labels ...string) *Timer {
	t := &Timer{owner: m}
	named, _ := metrics.New(&m.settings, t) // it has no way to fail
	if named.AddSampleWithLabels(strings.Split(name, "."), 0, labelsOf(labels)); t.key != nil && m.prometheus != nil {
		t.prometheus = m.prometheus.summary(t.key, t.labels)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timers = append(m.timers, t)
	return t
}

// AddSampleWithLabels is how the timer learns its full name.
func (t *Timer) AddSampleWithLabels(key []string, _ float32, labels []metrics.Label) {
	t.key, t.labels = key, labels
}

// Record adds a time that began at an instant.
func (t *Timer) Record(began time.Time, took time.Duration) {
	if t.key == nil {
		return
	}
	milliseconds := took.Seconds() * 1000
	if t.prometheus != nil {
		t.prometheus.Update(milliseconds)
	}
	t.owner.pushed.AddSampleWithLabels(t.key, float32(milliseconds), t.labels)

	t.mu.Lock()
	defer t.mu.Unlock()
	if start := began.Add(took).Truncate(t.owner.interval); start.After(t.intervals[0].start) {
		t.intervals = [2]interval{{start: start}, t.intervals[0]}
		t.owner.recent.Data() // which opens the interval there too
	}
	t.intervals[0].Ingest(milliseconds, t.owner.interval.Seconds())
}

// during returns the samples of one interval, if it has any.
func (t *Timer) during(start time.Time) (metrics.SampledValue, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, in := range t.intervals {
		if in.start.Equal(start) {
			return metrics.SampledValue{
				Name: strings.Join(t.key, "."), DisplayLabels: displayed(t.labels),
				AggregateSample: &in.AggregateSample, Mean: in.Mean(), Stddev: in.Stddev(),
			}, true
		}
	}
	return metrics.SampledValue{}, false
}
