package route

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	hopsHeader = "X-Muster-Hops"
	// maxHops is above the longest path: node, server, other region, its leader, node.
	maxHops = 6
)

// A hop is the way to another agent.
type hop struct {
	via  http.RoundTripper
	host string
}

// nextHop returns where to send the request, or nil if it has arrived.
func (router *Router) nextHop(at Destination, r *Request) (*hop, error) {
	var alloc model.ID
	if at == AllocNode {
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
	switch region := r.Query.Get("region"); {
	case at == Local:
		return nil, nil
	case router.Server == nil && router.ToServer == nil:
		return nil, model.NotFoundf("Unknown allocation %q", alloc)
	case router.Server == nil:
		return &hop{router.ToServer, "server"}, nil
	case region != "" && region != router.Region:
		return nil, errors.New("No path to region") //nolint:staticcheck // Nomad's words
	case at == AnyServer, at == Leader && r.Method == http.MethodGet && r.Flag("stale"):
		return nil, nil
	}
	if err := router.Server.AwaitLeadership(r.Context()); err != nil || at == Leader {
		return nil, err
	}
	if at == NamedNode {
		return router.hopToNode(node)
	}
	if found := store.Allocs.Get(router.Server.State().Snapshot(), alloc); found != nil {
		return &hop{router.ToNode, found.NodeID.String()}, nil
	}
	return nil, model.NotFoundf("Unknown allocation %q", alloc)
}

// forward proxies the request. The transport replays none that may have had an effect.
func (r *Request) forward(to *hop) {
	hops, _ := strconv.Atoi(r.Header.Get(hopsHeader))
	if hops >= maxHops {
		r.fail(model.Unavailablef("the request was forwarded %d times and found no agent to answer it", hops))
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: to.via,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", to.host
			p.Out.Header.Set(hopsHeader, strconv.Itoa(max(hops, 0)+1))
			p.Out.Header.Del("Idempotency-Key") // or the transport would replay a write
			p.Out.Header.Del("X-Idempotency-Key")
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { r.fail(err) },
	}
	proxy.ServeHTTP(r.w, r.Request)
}
