package agent

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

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
		if method, path, routed := strings.Cut(r.Pattern, " "); routed {
			metrics.MeasureSinceWithLabels([]string{"agent", "http", "request"}, start,
				[]metrics.Label{{Name: "method", Value: method}, {Name: "path", Value: path}})
		}
		if logger.Enabled(r.Context(), slog.LevelDebug) {
			logger.Debug("request complete", "method", r.Method, "path", r.URL.Path, "duration", time.Since(start))
		}
	})
}
