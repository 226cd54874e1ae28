package config

import (
	"net"
	"strings"
	"time"
)

// Telemetry says which metrics are kept, and where they go.
type Telemetry struct {
	Prefix      string `json:"-"` // of every name, if it is not "nomad"
	HostInNames bool   `json:"-"` // of gauges, in place of a label, as Consul has it
	// Serves metrics in Prometheus's format too.
	PrometheusMetrics bool `setting:"prometheus_metrics"`
	// A statsd server to send metrics to, as host:port.
	StatsdAddress string `setting:"statsd_address" json:"StatsdAddr"`
	// The same, for statsite.
	StatsiteAddress string `setting:"statsite_address" json:"StatsiteAddr"`
	// The same, for DogStatsD, which may also be at unix:///PATH.
	DataDogAddress string `setting:"datadog_address" json:"DataDogAddr"`
	// Tags for all that is sent there, such as "env:prod".
	DataDogTags []string `setting:"datadog_tags"`
	// How often gauges are sent.
	CollectionInterval time.Duration `setting:"collection_interval"`
	// The span that the API's counters and samples cover.
	InMemoryCollectionInterval time.Duration `setting:"in_memory_collection_interval"`
	// How long a gauge that is no longer set is shown.
	InMemoryRetentionPeriod time.Duration `setting:"in_memory_retention_period"`

	// Adds gauges of the machine's use.
	PublishNodeMetrics bool `setting:"publish_node_metrics"`
	// Adds gauges of each task's use.
	PublishAllocationMetrics bool `setting:"publish_allocation_metrics"`
	// Leaves out the label "host", or under the name consul the host in gauges' names.
	DisableHostname bool `setting:"disable_hostname"`
	// Puts the agent's name in that label.
	UseNodeName bool `setting:"use_node_name"`
	// Beginnings of names to keep, after "+", or to drop, after "-".
	PrefixFilter []string `setting:"prefix_filter,reload"`
	// Keeps the metrics that no such rule covers.
	FilterDefault bool `setting:"filter_default,zero"`
}

func defaultTelemetry() Telemetry {
	return Telemetry{
		CollectionInterval: time.Second, InMemoryCollectionInterval: 10 * time.Second, InMemoryRetentionPeriod: time.Minute,
		FilterDefault: true,
	}
}

func (l *loader) checkTelemetry() {
	t := &l.agent.Telemetry
	if t.InMemoryCollectionInterval > t.InMemoryRetentionPeriod {
		l.refuse("telemetry.in_memory_collection_interval", "(%v) is longer than in_memory_retention_period (%v)",
			t.InMemoryCollectionInterval, t.InMemoryRetentionPeriod)
	}
	for _, rule := range t.PrefixFilter {
		if !strings.HasPrefix(rule, "+") && !strings.HasPrefix(rule, "-") {
			l.refuse("telemetry.prefix_filter", "has %q, which must start with + to allow or - to block", rule)
		}
	}
	for _, path := range []string{"telemetry.statsd_address", "telemetry.statsite_address", "telemetry.datadog_address"} {
		address := l.settings[path].field.String()
		if path == "telemetry.datadog_address" && strings.HasPrefix(address, "unix://") {
			continue
		}
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			l.refuse(path, "must be host:port, not %q", address)
		}
	}
}
