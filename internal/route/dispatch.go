package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/store"
)

// linger is how long a request may go on waiting for other agents once this one is stopping.
const linger = time.Second

var errNoRegion = model.Unavailablef("No path to region")

// A journey is what a request keeps from one try to the next.
type journey struct {
	upload *upload
	whole  []byte       // the body, if a handler has read it all
	seat   cluster.Seat // if this server answers as the leader
	wrote  bool
	moved  bool
}

// A setback is a failure after which the request is known to have had no effect.
type setback struct {
	error
	news context.Context // ends when another try would go differently, if that can be known
}

func (s setback) Unwrap() error { return s.error }

// dispatch answers the request or has it answered. Each agent on the way tries
// again after a setback, for as long as an election may take.
func (router *Router) dispatch(route Route, r *Request) error {
	r.watchBody()
	ctx := r.Context()
	if !router.answersAtOnce(route.At, r) {
		var release func()
		ctx, release = lingering(ctx)
		defer release()
	}
	var deadline time.Time
	wait, _ := r.Wait() // a bad one is refused where the request arrives
	waitUntil := time.Now().Add(wait)
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := router.try(ctx, route, r)
		failed, again := errors.AsType[setback](err)
		if !again {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(cluster.ElectionPatience)
		}
		if time.Now().After(deadline) || ctx.Err() != nil || !r.rewindBody() {
			return err
		}
		if r.Query.Has("index") { // a blocking query waits out only the rest
			r.SetParameter("wait", max(time.Until(waitUntil), time.Millisecond).String())
		}
		select {
		case <-time.After(pause):
		case <-cmp.Or(failed.news, ctx).Done():
		}
	}
}

// answersAtOnce reports whether a request is likely to need no other agent, and so no time to linger.
func (router *Router) answersAtOnce(at Destination, r *Request) bool {
	return at == Local || at == Leader && router.Server != nil && router.Server.Seat().Local &&
		r.Method == http.MethodGet && !r.Query.Has("index") && !r.Query.Has("region")
}

// lingering ends with the context, except that it gives an agent that is stopping the time to finish.
func lingering(request context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(request, func() {
		if errors.Is(context.Cause(request), http.ErrServerClosed) {
			time.AfterFunc(linger, cancel)
		} else {
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}

func (router *Router) try(ctx context.Context, route Route, r *Request) error {
	next, err := router.nextHop(ctx, route.At, r)
	if err != nil {
		return err
	}
	if next != nil && r.Query.Has("index") || route.At.OnNode() { // these hold a further connection or a file for long
		if err := overload.CheckFiles(); err != nil {
			return err
		}
	}
	if next != nil {
		return r.forward(ctx, next)
	}
	if err := r.acceptBody(); err != nil {
		return err
	}
	return r.answer(route, r.finish)
}

// finish sends a handler's reply.
func (r *Request) finish(reply any, err error) error {
	switch {
	case r.moved:
		r.moved = false
		return setback{error: errNoRegion}
	case errors.Is(err, cluster.ErrNoLeader) && !r.wrote && r.seat.Local:
		return setback{err, r.seat.Held}
	case err != nil:
		return err
	}
	return r.send(reply)
}

// nextHop returns where to send the request, or nil if it has arrived.
func (router *Router) nextHop(ctx context.Context, at Destination, r *Request) (*hop, error) {
	r.seat = cluster.Seat{}
	if at == NamedAgent {
		same, next, err := router.namedAgent(r)
		if at = same; next != nil || err != nil {
			return next, err
		}
	}
	var alloc model.ID
	if at == AllocNode {
		r.SetPathValue("alloc", cmp.Or(r.PathValue("alloc"), r.Query.Get("allocID")))
		var err error
		if alloc, err = r.ID("alloc"); err != nil || router.Holds(alloc) {
			return nil, err
		}
	}
	var node model.ID
	if at == NamedNode {
		var err error
		if node, err = router.namedNode(r); err != nil || node == router.Node && !node.IsZero() {
			return nil, err
		}
	}
	server := router.Server
	if server != nil && at == AuthoritativeRegion {
		at = Leader
		r.SetParameter("region", server.AuthoritativeRegion())
	}
	switch region := r.Query.Get("region"); {
	case at == Local:
		return nil, nil
	case server == nil && router.Uplink == nil:
		return nil, model.NotFoundf("Unknown allocation %q", alloc)
	case server == nil:
		address, best := router.Uplink()
		if address == "" {
			return nil, model.Unavailablef("no servers: none is configured")
		}
		return &hop{via: router.ToServer, host: address, best: best}, nil
	case region != "" && region != router.Region:
		if !slices.Contains(server.Regions(), region) {
			return nil, fmt.Errorf("%w %q", errNoRegion, region)
		}
		return &hop{via: server.ToRegion(region), host: "region"}, nil
	case at == AnyServer:
		return nil, nil
	case at == Leader && r.Method == http.MethodGet && r.Flag("stale"):
		// A server that has applied nothing yet would claim that all is gone, so it asks the leader if it can.
		if store.Cluster.Get(r.State()) != nil || server.Seat().Address == "" {
			return nil, nil
		}
	}

	seat, err := server.AwaitLeader(ctx)
	if err != nil {
		return nil, err
	}
	if !seat.Local {
		return &hop{via: router.ToServer, host: seat.Address, best: seat.Held}, nil
	}
	if r.Method == http.MethodGet { // a write is confirmed by its commit
		if err := server.Confirm(ctx, seat); err != nil {
			return nil, setback{err, seat.Held}
		}
	}
	if r.seat = seat; at == Leader {
		return nil, nil
	}
	if at == AllocNode {
		found := store.Allocs.Get(r.State(), alloc)
		if found == nil {
			return nil, model.NotFoundf("Unknown allocation %q", alloc)
		}
		node = found.NodeID
	}
	return router.hopToNode(node)
}

// Regions lists the regions that the server which answers can reach.
func (r *Request) Regions() []string { return r.router.Server.Regions() }

// MoveTo has another region answer, for a handler that has read the body and found that it belongs there.
// The handler must do nothing more, and what it returns is dropped.
func (r *Request) MoveTo(region string) error {
	r.SetParameter("region", region)
	r.moved = true
	return errNoRegion
}

// SetParameter changes the query, for this agent and the next.
func (r *Request) SetParameter(name, value string) {
	r.Query.Set(name, value)
	r.URL.RawQuery = r.Query.Encode()
}
