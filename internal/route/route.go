// Package route serves a table of HTTP routes.
//
// A route is a row that names a path, where it is answered and by what. Forwarding,
// blocking, paging, filtering, limits and errors are written here, once, so a
// handler holds only what is particular to it.
package route

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Route answers the path in whichever of Get, Put and Delete is set. Put takes POST as well.
type Route struct {
	Get, Put, Delete string
	At               Destination
	Do               Handler
}

// A Handler returns a reply to be sent as JSON, a Stream, Empty, or an http.HandlerFunc to take over.
type Handler func(*Request) (reply any, err error)

// A Destination is the agent that answers a route.
type Destination int

// The destinations.
const (
	// Leader is the region's leader, or for a read that says `stale`, any of its servers.
	Leader Destination = iota
	// AnyServer needs no leader.
	AnyServer
	// Local is the agent that was asked.
	Local
	// AllocNode is the node that runs the path's {alloc}.
	AllocNode
	// NamedNode is the node with the request's node_id, or else the agent's own.
	NamedNode
)

// OnNode reports whether a node answers.
func (d Destination) OnNode() bool { return d == AllocNode || d == NamedNode }

// A Server is what the routes need of a server in this agent.
type Server interface {
	store.Writer
	State() *store.Store
	// AwaitLeadership returns once this server leads and has applied the whole log.
	AwaitLeadership(context.Context) error
	// HasLeader reports whether the region has a leader, as far as this server knows.
	HasLeader() bool
}

// A Router sends each request to its destination.
type Router struct {
	Region string
	Server Server   // nil on an agent that is only a node
	Node   model.ID // zero on an agent that is only a server
	// Holds reports whether this agent's own node, if it has one, runs an allocation.
	Holds func(alloc model.ID) bool
	// ToServer reaches a server from an agent that is not one, and ToNode the node whose ID is the host.
	ToServer, ToNode http.RoundTripper
	Logger           *slog.Logger
}

// Handler serves the routes.
func (router *Router) Handler(routes []Route) *Mux {
	mux := new(Mux)
	for _, route := range routes {
		serve := func(w http.ResponseWriter, r *http.Request) { router.serve(route, w, r) }
		for _, pattern := range []string{"GET " + route.Get, "PUT " + route.Put, "POST " + route.Put, "DELETE " + route.Delete} {
			if !strings.HasSuffix(pattern, " ") {
				mux.HandleFunc(pattern, serve)
			}
		}
	}
	return mux
}

func (router *Router) serve(route Route, w http.ResponseWriter, raw *http.Request) {
	r := &Request{Request: raw, router: router, w: w}
	var err error
	if r.Query, err = url.ParseQuery(raw.URL.RawQuery); err != nil {
		r.fail(model.Invalidf("Invalid query: %w", err))
		return
	}
	next, err := router.nextHop(route.At, r)
	if err == nil && next != nil {
		r.forward(next)
		return
	}
	var reply any
	if err == nil {
		reply, err = route.Do(r)
	}
	if err == nil {
		err = r.send(reply)
	}
	if err != nil {
		r.fail(err)
	}
}
