package consulapi

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/route"
)

// Public wraps the routes in what applies only at the listeners that users call.
func (a *API) Public(routes http.Handler) http.Handler {
	settings, next := &a.Config.Discovery, routes
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case slices.ContainsFunc(settings.BlockEndpoints, func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }):
			route.Refuse(w, http.StatusForbidden, "Endpoint is blocked by agent configuration")
		case !mayWrite(r, settings.Writers):
			route.Refuse(w, http.StatusForbidden, "Access is restricted")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func mayWrite(r *http.Request, writers []netip.Prefix) bool {
	if len(writers) == 0 || r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return slices.ContainsFunc(writers, func(network netip.Prefix) bool { return network.Contains(from.Addr().Unmap()) })
}
