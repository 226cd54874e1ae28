package route

import (
	"net/http"
	"strings"
)

// A Mux is an http.ServeMux that can hold both /v1/node/pool/{pool} and /v1/node/{node}/drain.
// That one finds them ambiguous; here a path that ends at its first wildcard goes first.
type Mux struct{ tiers [2]http.ServeMux }

// HandleFunc adds a pattern.
func (m *Mux) HandleFunc(pattern string, handle http.HandlerFunc) {
	tier := 0
	if strings.Contains(pattern, "}/") {
		tier = 1
	}
	m.tiers[tier].HandleFunc(pattern, handle)
}

// Matches reports whether any pattern matches the request.
func (m *Mux) Matches(r *http.Request) bool { return m.tierOf(r) != nil }

// Pattern is the one that will answer the request, or "".
func (m *Mux) Pattern(r *http.Request) (pattern string) {
	if tier := m.tierOf(r); tier != nil {
		_, pattern = tier.Handler(r)
	}
	return pattern
}

func (m *Mux) tierOf(r *http.Request) *http.ServeMux {
	for i := range m.tiers {
		if _, pattern := m.tiers[i].Handler(r); pattern != "" {
			return &m.tiers[i]
		}
	}
	return nil
}

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if tier := m.tierOf(r); tier != nil {
		tier.ServeHTTP(w, r)
		return
	}
	other := *r
	for _, other.Method = range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		if m.Matches(&other) {
			Refuse(w, http.StatusMethodNotAllowed, "Invalid method")
			return
		}
	}
	Refuse(w, http.StatusNotFound, "muster has no route for this path")
}
