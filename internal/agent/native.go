package agent

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/route"
)

// nativePaths are the parts of Consul's API that an application uses. The rest would also govern the scheduler's cluster.
var nativePaths = []string{
	"agent/check", "agent/checks", "agent/connect", "agent/health", "agent/self", "agent/service", "agent/services",
	"acl/token/self", "catalog", "config", "connect/ca/roots", "connect/intentions", "event", "health", "kv", "query", "session", "status", "txn",
}

// forNatives serves the sockets of Connect native tasks, which need not be able to reach the agent in any other way.
func forNatives(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := path.Clean(r.URL.Path) + "/"
		if !slices.ContainsFunc(nativePaths, func(part string) bool { return strings.HasPrefix(asked, "/v1/"+part+"/") }) {
			route.Refuse(w, http.StatusForbidden, "Permission denied: a task's socket does not serve this path")
			return
		}
		next.ServeHTTP(w, r)
	})
}
