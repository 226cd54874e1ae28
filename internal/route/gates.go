package route

import (
	"context"
	"net/http"

	"github.com/muster/muster/internal/model"
)

// Gates say whether a face would let a request in, and answer none.
type Gates struct{ mux *Mux }

type verdictKey struct{}

// Gates returns those of the routes, to be asked in this agent whatever their destinations.
func (router *Router) Gates(dialect Face, routes []Route) Gates {
	mux, face := newMux(), dialect.withHeaders()
	for _, route := range routes {
		if route.Allow == nil {
			continue
		}
		for _, pattern := range route.patterns() {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
				verdict := raw.Context().Value(verdictKey{}).(*error)
				*verdict = route.Allow(&Request{Request: raw, Query: raw.URL.Query(), router: router, face: face, w: w})
			})
		}
	}
	return Gates{mux}
}

// Check returns the refusal that the request's gate would give, or nil.
func (g Gates) Check(r *http.Request) error {
	verdict := model.Forbiddenf("Permission denied: no route has the path %s", r.URL.Path)
	g.mux.ServeHTTP(new(Recorder), r.WithContext(context.WithValue(r.Context(), verdictKey{}, &verdict)))
	return verdict
}
