package consulapi

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/route"
)

// A few answers are about the agent that was asked, though a server gives them. That agent
// says who it is in these headers. They stand for nothing that a caller could not ask outright.
const (
	askedHeader  = "X-Muster-Asked"
	uptimeHeader = "X-Muster-Uptime" // not its time of starting, since clocks differ
)

var started = time.Now()

func (a *API) noteAsked(r *route.Request) {
	path := r.URL.Path
	if (path == createSessionPath || path == listEventsPath || path == dns.Path || strings.HasPrefix(path, "/v1/query/")) && askedAgent(r) == "" {
		r.Header.Set(askedHeader, a.Self.Name)
		r.Header.Set(uptimeHeader, time.Since(started).String())
	}
}

func askedAgent(r *route.Request) string { return r.Header.Get(askedHeader) }

func askedUptime(r *route.Request) time.Duration {
	uptime, _ := time.ParseDuration(r.Header.Get(uptimeHeader))
	return uptime
}
