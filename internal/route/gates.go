package route

import (
	"context"
	"net/http"

	"github.com/muster/muster/internal/model"
)

// Gates say whether a face would let a request in, and answer none.
type Gates struct{ mux *Mux }

type verdictKey struct{}

// Gates returns those of the routes, to be asked in this agent. One that is no server knows only its Local routes.
func (router *Router) Gates(dialect Face, routes []Route) Gates {
	mux, face := newMux(nil), dialect.completed()
	for _, route := range routes {
		if route.Allow == nil || route.At != Local && router.Server == nil { // its gate may read the state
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
	verdict := model.Forbiddenf("Permission denied: this agent knows no gate for %s", r.URL.Path)
	g.mux.ServeHTTP(new(Recorder), r.WithContext(context.WithValue(r.Context(), verdictKey{}, &verdict)))
	return verdict
}
