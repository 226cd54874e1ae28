package telemetry

import (
	"io"
	"net/http"
	"net/http/pprof"
	"os"
	"strings"

	"github.com/muster/muster/internal/config"
)

// Profile serves the Go profile of a name, or for none their index.
func Profile(name string) http.HandlerFunc {
	switch name {
	case "":
		return pprof.Index
	case "cmdline":
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, strings.Join(config.WithoutSecrets(os.Args), "\x00"))
		}
	case "profile":
		return pprof.Profile
	case "trace":
		return pprof.Trace
	}
	return pprof.Handler(name).ServeHTTP
}
