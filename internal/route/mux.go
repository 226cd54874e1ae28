package route

import (
	"net/http"
	"slices"
	"strings"
)

// A Mux is an http.ServeMux that can hold both /v1/node/pool/{pool} and /v1/node/{node}/drain.
// That one finds them ambiguous; here a path that ends at its first wildcard goes first.
type Mux struct {
	tiers       [2]http.ServeMux
	otherMethod func(w http.ResponseWriter, r *http.Request, allowed []string) // may be nil
}

// unmatched is the pattern by which a tier passes a request on, so that a path is looked up only once.
const unmatched = "/"

func newMux(otherMethod func(http.ResponseWriter, *http.Request, []string)) *Mux {
	m := &Mux{otherMethod: otherMethod}
	m.tiers[0].Handle(unmatched, &m.tiers[1])
	m.tiers[1].HandleFunc(unmatched, m.refuse)
	return m
}

// HandleFunc adds a pattern.
func (m *Mux) HandleFunc(pattern string, handle http.HandlerFunc) {
	tier := 0
	if strings.Contains(pattern, "}/") {
		tier = 1
	}
	m.tiers[tier].HandleFunc(pattern, handle)
}

// Matches reports whether any pattern matches the request.
func (m *Mux) Matches(r *http.Request) bool { return m.Pattern(r) != "" }

// Pattern is the one that will answer the request, or "".
func (m *Mux) Pattern(r *http.Request) string {
	for i := range m.tiers {
		if _, pattern := m.tiers[i].Handler(r); pattern != unmatched {
			return pattern
		}
	}
	return ""
}

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.tiers[0].ServeHTTP(w, r) }

func (m *Mux) refuse(w http.ResponseWriter, r *http.Request) {
	other := *r
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete}, func(method string) bool {
		other.Method = method
		return !m.Matches(&other)
	})
	switch {
	case len(allowed) == 0:
		Refuse(w, http.StatusNotFound, "muster has no route for this path")
	case m.otherMethod != nil:
		m.otherMethod(w, r, allowed)
	default:
		Refuse(w, http.StatusMethodNotAllowed, "Invalid method")
	}
}
