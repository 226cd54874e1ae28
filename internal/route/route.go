// Package route serves a table of HTTP routes.
//
// A route is a row that names a path, where it is answered, for whom and by what. Forwarding,
// blocking, paging, filtering, limits and errors are written here, once, so a
// handler holds only what is particular to it.
package route

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Route answers the path in whichever of Get, Put and Delete is set. Put takes POST as well.
type Route struct {
	Get, Put, Delete string
	At               Destination
	Allow            Gate // without one, the route refuses everybody
	Do               Handler
}

// A Handler returns a reply to be sent as JSON, a Stream, a Conversation, Empty, or an http.HandlerFunc to take over.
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
	// AllocNode is the node that runs the path's {alloc}, or else the query's allocID.
	AllocNode
	// NamedNode is the node with the request's node_id, or else the agent's own.
	NamedNode
	// NamedAgent is the node with the request's node_id, the server with its server_id, or else as Local.
	NamedAgent
	// AuthoritativeRegion is as Leader, in the region that holds what all regions share.
	AuthoritativeRegion
)

// OnNode reports whether a node answers.
func (d Destination) OnNode() bool { return d == AllocNode || d == NamedNode || d == NamedAgent }

// A Server is what the routes need of a server in this agent.
type Server interface {
	store.Writer
	State() *store.Store

	Seat() cluster.Seat
	AwaitLeader(context.Context) (cluster.Seat, error)
	Confirm(context.Context, cluster.Seat) error
	LastContact() time.Duration
	Locate(name string) (address string, self bool, err error)

	Regions() []string
	AuthoritativeRegion() string
	ToRegion(region string) http.RoundTripper
}

// A Router sends each request to its destination.
type Router struct {
	Region string
	Server Server   // nil on an agent that is only a node
	Node   model.ID // zero on an agent that is only a server
	// Holds reports whether this agent's own node, if it has one, runs an allocation.
	Holds func(alloc model.ID) bool
	// Uplink picks a server for an agent that is not one. The context ends when there is a better choice.
	Uplink func() (address string, best context.Context)
	// ToServer reaches the server whose RPC address is the host, and ToNode the node whose ID is.
	ToServer, ToNode http.RoundTripper
	Logger           *slog.Logger
}

// Handler serves the routes of one face.
func (router *Router) Handler(dialect Face, routes []Route) *Mux {
	mux, face := newMux(dialect.OtherMethod), dialect.completed()
	for _, route := range routes {
		serve := func(w http.ResponseWriter, r *http.Request) { router.serve(face, route, w, r) }
		for _, pattern := range route.patterns() {
			mux.HandleFunc(pattern, serve)
		}
	}
	return mux
}

func (route Route) patterns() []string {
	all := []string{"GET " + route.Get, "PUT " + route.Put, "POST " + route.Put, "DELETE " + route.Delete}
	return slices.DeleteFunc(all, func(pattern string) bool { return strings.HasSuffix(pattern, " ") })
}

func (router *Router) serve(face *Face, route Route, w http.ResponseWriter, raw *http.Request) {
	r := &Request{Request: raw, router: router, face: face, w: w}
	defer r.claim.Release()
	var err error
	if r.Query, err = url.ParseQuery(raw.URL.RawQuery); err != nil {
		r.fail(model.Invalidf("Invalid query: %w", err))
		return
	}
	if face.Prepare != nil {
		err = face.Prepare(r)
	}
	if err == nil {
		err = router.dispatch(route, r)
	}
	if err != nil {
		r.fail(err)
	}
}
