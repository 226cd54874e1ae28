package consulapi

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/route"
)

// Public wraps the routes in what applies only at the listeners that users call. The context ends their cache.
func (a *API) Public(alive context.Context, routes http.Handler) http.Handler {
	settings := &a.Config.Discovery
	next := &cache{alive: alive, client: a.Client, next: routes, entries: map[cacheKey]*cacheEntry{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case slices.ContainsFunc(settings.BlockEndpoints, func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }):
			route.Refuse(w, http.StatusForbidden, "Endpoint is blocked by agent configuration")
		case !mayWrite(r, settings.Writers):
			route.Refuse(w, http.StatusForbidden, "Access is restricted")
		default:
			a.supplyToken(r)
			a.boundWait(r)
			a.divertStaleTxn(r)
			next.ServeHTTP(w, r)
		}
	})
}

// supplyToken gives a request that has none the default token of the agent that was asked, and of no other on its way.
func (a *API) supplyToken(r *http.Request) {
	if token := a.AgentTokens.Default(); token != "" && tokenOf(&route.Request{Request: r, Query: r.URL.Query()}) == "" {
		r.Header.Set("X-Consul-Token", string(token))
	}
}

// boundWait holds a blocking query to the times of the agent that was asked.
func (a *API) boundWait(r *http.Request) {
	if !strings.Contains(r.URL.RawQuery, "index=") && !strings.Contains(r.URL.RawQuery, "hash=") {
		return
	}
	settings, query := &a.Config.Discovery, r.URL.Query()
	asked, err := time.ParseDuration(cmp.Or(query.Get("wait"), "0"))
	if err != nil { // which the route reports
		return
	}
	if wait := min(cmp.Or(max(asked, 0), settings.DefaultQueryTime), settings.MaxQueryTime); wait != asked {
		query.Set("wait", wait.String())
		r.URL.RawQuery = query.Encode()
	}
}

func mayWrite(r *http.Request, writers []netip.Prefix) bool {
	if len(writers) == 0 || r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return slices.ContainsFunc(writers, func(network netip.Prefix) bool { return network.Contains(from.Addr().Unmap()) })
}
