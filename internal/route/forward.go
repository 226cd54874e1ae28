package route

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
)

const (
	hopsHeader = "X-Muster-Hops"
	// maxHops is above the longest path: node, server, its leader, other region, its leader and that one's successor, node.
	maxHops = 8
)

// A hop is the way to another agent.
type hop struct {
	via  http.RoundTripper
	host string
	// best, if set, ends when this is no longer the way.
	best context.Context
	once bool // it is not worth a second try
}

// forward proxies the request, and returns an error if it got no reply.
func (r *Request) forward(ctx context.Context, to *hop) (failure error) {
	hops, _ := strconv.Atoi(r.Header.Get(hopsHeader))
	if hops >= maxHops {
		return model.Unavailablef("the request was forwarded %d times and found no agent to answer it", hops)
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", to.host
			p.Out.Header.Set(hopsHeader, strconv.Itoa(max(hops, 0)+1))
			p.Out.Header.Set(faceHeader, r.face.Name)
			p.Out.Header.Del("Idempotency-Key") // or the transport would replay a write
			p.Out.Header.Del("X-Idempotency-Key")
		},
		// The proxy's own context would pass each 100 Continue on to the client.
		Transport:    roundTripper(func(out *http.Request) (*http.Response, error) { return r.ask(out.WithContext(ctx), to, abandon) }),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	proxy.ServeHTTP(Steady(r.w), r.WithContext(ctx))
	switch {
	case failure == nil:
		return nil
	case r.upload != nil && !r.upload.withdraw():
		return fmt.Errorf("the request may or may not have taken effect: %s did not answer: %w", to.host, failure)
	case to.once:
		return failure
	}
	return setback{model.Unavailablef("%w", failure), to.best}
}

// ask waits for the head of a reply, unless it becomes clear that the answer is to be had elsewhere.
//
// A write asks for 100 Continue before it sends its body, and is not acted on before that arrives.
// So it is safe to try again after meeting a dead connection, or a server that is paused or stopping.
func (r *Request) ask(out *http.Request, to *hop, abandon func()) (*http.Response, error) {
	var settled atomic.Bool // by the reply or by giving up, whichever is first
	giveUp := func() {
		if !settled.Swap(true) {
			abandon()
		}
	}
	upload := r.upload
	switch {
	case upload != nil:
		out.Header.Set("Expect", "100-continue")
		if out.Body = io.NopCloser(steadyBody{upload, r.w}); out.ContentLength <= 0 {
			out.ContentLength, out.TransferEncoding = -1, []string{"chunked"}
		}
	case !r.Query.Has("index"):
	case r.Context().Err() == nil:
		defer context.AfterFunc(r.Context(), giveUp)()
	default: // an agent that is stopping answers a blocking query with what there is
		query := out.URL.Query()
		query.Del("index")
		out.URL.RawQuery = query.Encode()
	}
	if to.best != nil {
		defer context.AfterFunc(to.best, func() {
			if upload == nil || upload.withdraw() {
				giveUp()
			} else { // only that server can say what became of it
				time.AfterFunc(cluster.ElectionPatience, giveUp)
			}
		})()
	}
	reply, err := to.via.RoundTrip(out)
	if settled.Swap(true) && err == nil {
		return nil, errors.Join(context.Canceled, reply.Body.Close())
	}
	return reply, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
