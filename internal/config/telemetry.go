package config

import (
	"net"
	"strings"
	"time"
)

// Telemetry says which metrics are kept, and where they go.
type Telemetry struct {
	Prefix            string `json:"-"` // of every name, if it is not "nomad"
	PrometheusMetrics bool   `setting:"prometheus_metrics"`
	StatsdAddress     string `setting:"statsd_address" json:"StatsdAddr"`
	StatsiteAddress   string `setting:"statsite_address" json:"StatsiteAddr"`
	// CollectionInterval is how often gauges go to those two addresses.
	CollectionInterval         time.Duration `setting:"collection_interval"`
	InMemoryCollectionInterval time.Duration `setting:"in_memory_collection_interval"`
	InMemoryRetentionPeriod    time.Duration `setting:"in_memory_retention_period"`

	PublishNodeMetrics       bool     `setting:"publish_node_metrics"`
	PublishAllocationMetrics bool     `setting:"publish_allocation_metrics"`
	DisableHostname          bool     `setting:"disable_hostname"`
	UseNodeName              bool     `setting:"use_node_name"`
	PrefixFilter             []string `setting:"prefix_filter"` // each starts with + or -
	FilterDefault            bool     `setting:"filter_default,zero"`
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
	for _, path := range []string{"telemetry.statsd_address", "telemetry.statsite_address"} {
		address := l.settings[path].field.String()
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			l.refuse(path, "must be host:port, not %q", address)
		}
	}
}
