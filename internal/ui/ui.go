package ui

import (
	"net/http"
	"sync"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// FaceName is that of the pages, among agents.
const FaceName = "Muster"

// A UI is an agent's. Its fields are set before a listener that needs them is served.
type UI struct {
	Scheduler *API[*acl.Grant] // nil under the name consul
	Discovery *API[*consulacl.Grant]
	// DefaultToken is what the Consul face takes for a caller who has none.
	DefaultToken func() model.Secret
	// Audit records who reads which page. The APIs record the actions.
	Audit   *audit.Log
	Readers audit.Face

	config *config.Agent
	pages  func() *route.Mux
}

// An API is one of the faces that the UI stands on.
type API[G route.Grant] struct {
	routes
	tokens *route.Tokens[G]
}

type routes struct {
	handler http.Handler
	gates   func() route.Gates
}

// NewAPI describes a face, whose handler is the one that users reach.
func NewAPI[G route.Grant](handler http.Handler, router *route.Router, face route.Face, table []route.Route, tokens *route.Tokens[G]) *API[G] {
	return &API[G]{routes{handler, sync.OnceValue(func() route.Gates { return router.Gates(face, table) })}, tokens}
}

// New returns a UI that has yet to be told of the APIs.
func New(cfg *config.Agent, router *route.Router) *UI {
	u := &UI{config: cfg}
	u.pages = sync.OnceValue(func() *route.Mux {
		var table []route.Route
		for _, p := range pages() {
			table = append(table, u.route(p))
		}
		return router.Handler(route.Face{Name: FaceName, MinIndex: 1}, table)
	})
	return u
}

// ServeHTTP draws pages for this agent and for others, whether or not this one offers the UI itself.
func (u *UI) ServeHTTP(w http.ResponseWriter, r *http.Request) { u.pages().ServeHTTP(w, r) }
