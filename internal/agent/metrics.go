package agent

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/telemetry"
)

// startMetrics comes before the parts that it measures.
func (a *Agent) startMetrics() (err error) {
	if a.metrics, err = telemetry.StartMetrics(a.config.Telemetry, a.config.Name); err == nil {
		a.undo = append(a.undo, a.metrics.Close)
	}
	return err
}

// measured times and logs the requests that a mux serves. The label is the route's pattern, so that
// no caller can make series without end, and the log leaves out the query, which may hold secrets.
func (a *Agent) measured(mux http.Handler) http.Handler {
	logger := a.logger.With("component", "http")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		mux.ServeHTTP(w, r)
		took := time.Since(start)
		if method, path, routed := strings.Cut(r.Pattern, " "); routed {
			timer, known := a.timers.Load(r.Pattern)
			if !known {
				timer, _ = a.timers.LoadOrStore(r.Pattern, sync.OnceValue(func() *telemetry.Timer {
					return a.metrics.NewTimer("agent.http.request", "method", method, "path", path)
				}))
			}
			timer.(func() *telemetry.Timer)().Record(start, took)
		}
		if logger.Enabled(r.Context(), slog.LevelDebug) {
			logger.Debug("request complete", "method", r.Method, "path", r.URL.Path, "duration", took)
		}
	})
}
