package route

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A Guard keeps web pages from driving the agent through a browser.
type Guard struct {
	// Hosts are the names that the agent may be called by, besides localhost and IP addresses.
	// Any other may be one that a stranger has pointed at this machine.
	Hosts []string
	// Headers are added to every reply. An origin that they allow by name is let in.
	Headers map[string]string
	// Linkable, if set, picks the requests that another site may lead to, since they tell and do nothing.
	Linkable func(*http.Request) bool
}

// Wrap refuses what the guard forbids and passes on the rest.
func (g Guard) Wrap(next http.Handler) http.Handler {
	headers := http.Header{"X-Content-Type-Options": {"nosniff"}, "Content-Security-Policy": {"default-src 'none'; sandbox"}}
	for name, value := range g.Headers {
		headers.Set(name, value)
	}
	trusted := headers.Get("Access-Control-Allow-Origin")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, values := range headers {
			w.Header()[name] = slices.Clip(values)
		}
		switch origin := r.Header.Get("Origin"); {
		case r.TLS == nil && !g.knows(r.Host) && !overSocket(r): // under TLS the browser has checked the name
			Refuse(w, http.StatusForbidden, fmt.Sprintf("this agent is not called %q; if it should be, add the name to http_allowed_hosts", r.Host))
		case crossOrigin(r) && (origin == "" || origin != trusted) && (g.Linkable == nil || !g.Linkable(r)):
			Refuse(w, http.StatusForbidden, "a page of another origin may not call this agent")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g Guard) knows(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	is := func(name string) bool { return strings.EqualFold(name, strings.TrimSuffix(host, ".")) }
	return host == "" || is("localhost") || slices.ContainsFunc(g.Hosts, is)
}

// overSocket reports whether a request came through a Unix socket, which no browser can reach.
func overSocket(r *http.Request) bool {
	_, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

func crossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return true
	}
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	parsed, err := url.Parse(origin)
	return err != nil || !strings.EqualFold(parsed.Host, r.Host)
}
