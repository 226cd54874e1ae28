package nomadapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/transport"
)

// What a node may not ask of a server, by the start of the route's path: all that
// yields the servers' secrets, and all that changes who the servers are.
var (
	unreadableToNodes = []string{"/v1/join-token", "/v1/operator/snapshot", "/v1/agent/keyring", "/v1/agent/pprof", "/debug/"}
	unwritableToNodes = []string{"/v1/operator/raft", "/v1/operator/autopilot", "/v1/agent/"}
)

// BarNodes keeps a node's certificate from the routes that would let it become a server.
// It must come before forwarding, past which a request seems to be a server's.
func BarNodes(routes *route.Mux, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if route.Peer(r).Role == transport.Node {
			method, path, _ := strings.Cut(routes.Pattern(r), " ")
			covers := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
			if slices.ContainsFunc(unreadableToNodes, covers) || method != http.MethodGet && slices.ContainsFunc(unwritableToNodes, covers) {
				route.Refuse(w, http.StatusForbidden, "Permission denied: a node may not ask this; send it to a server's own HTTP address, without a node's certificate")
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
