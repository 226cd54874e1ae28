package agent

import (
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// startMetrics gathers the process's metrics, under Nomad's prefix.
func startMetrics() *metrics.InmemSink {
	sink := metrics.NewInmemSink(10*time.Second, time.Minute)
	settings := metrics.DefaultConfig("nomad")
	settings.EnableHostname = false
	_, _ = metrics.NewGlobal(settings, sink) // it has no way to fail
	return sink
}
