package server

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/transport"
)

// Regions lists the regions that have a living server, in order.
func (s *Server) Regions() (regions []string) {
	for _, member := range s.Gossip.Members() {
		if member.Alive() {
			regions = append(regions, member.Region)
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// AuthoritativeRegion is the region that holds what all regions share.
func (s *Server) AuthoritativeRegion() string { return s.authoritativeRegion }

// ToRegion sends requests to the HTTP API of any living server of a region, whatever their URL's host.
// Their scheme is http.
func (s *Server) ToRegion(region string) http.RoundTripper { return s.regions.transport(region) }

// regions holds the connections to other regions.
type regions struct {
	pool        *gossip.Pool
	credentials *transport.Credentials

	mu         sync.Mutex
	transports map[string]http.RoundTripper
	lives      map[string]life // by RPC address
}

// A life ends when gossip no longer takes a server for alive, and with it what was waiting for that server.
type life struct {
	context.Context
	end context.CancelFunc
}

func (r *regions) transport(region string) http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transports[region] == nil {
		r.transports[region] = transport.OverHTTP(func(ctx context.Context, _ string) (net.Conn, error) { return r.dial(ctx, region) })
	}
	return r.transports[region]
}

func (r *regions) dial(ctx context.Context, region string) (net.Conn, error) {
	members, err := r.pool.InRegion(region), errors.New("none of its servers is alive")
	for _, i := range rand.Perm(len(members)) {
		if !members[i].Alive() {
			continue
		}
		life := r.lifeOf(members[i].RPC)
		var conn net.Conn
		if conn, err = r.credentials.DialRegion(ctx, region, members[i].RPC, transport.HTTP); err == nil {
			return transport.Bind(life, conn), nil
		}
	}
	return nil, model.Unavailablef("No path to region %q: %w", region, err)
}

func (r *regions) lifeOf(address string) context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, ok := r.lives[address]
	if !ok {
		l.Context, l.end = context.WithCancel(context.Background())
		r.lives[address] = l
	}
	return l.Context
}

// run hangs up on servers that fail, and at its end on all.
func (r *regions) run(ctx context.Context) {
	for {
		changed, members := r.pool.Changed(), r.pool.Members()
		stopping := ctx.Err() != nil
		r.mu.Lock()
		for address, l := range r.lives {
			if stopping || !slices.ContainsFunc(members, func(m gossip.Member) bool { return m.RPC == address && m.Alive() }) {
				l.end()
				delete(r.lives, address)
			}
		}
		r.mu.Unlock()
		if stopping {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
