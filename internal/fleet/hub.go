// Package fleet is the leader's end of the node link: it registers nodes, sends
// each its allocations, stores their reports, and notices when one goes silent.
package fleet

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// Config holds what a hub needs of its server.
type Config struct {
	// Guarded and DiscoveryGuarded say on which faces ACLs are on.
	Guarded, DiscoveryGuarded bool

	Region     string
	Store      *store.Store
	Cluster    *cluster.Cluster
	Heartbeats Heartbeats
	// Vet may refuse a node that is new to the region or to its pool, given its introduction token.
	Vet func(model.Secret, *model.Fingerprint) error
	// DiscoveryOnly refuses the nodes that want work.
	DiscoveryOnly bool
	Logger        *slog.Logger
}

// A Hub holds the links of a region's nodes while its server leads.
type Hub struct {
	config   Config
	arrivals chan arrival
	turns    turns
	warnings rate.Sometimes

	mu    sync.Mutex
	links map[model.ID]*link
	calls map[model.ID]chan net.Conn
}

// NewHub returns a hub that takes links only during Run.
func NewHub(config Config) *Hub {
	return &Hub{
		config: config, arrivals: make(chan arrival), warnings: rate.Sometimes{Interval: time.Minute},
		links: map[model.ID]*link{}, calls: map[model.ID]chan net.Conn{},
	}
}

// A term is the hub during one leadership.
type term struct {
	*Hub
	log      store.Writer
	liveness *liveness
	running  sync.WaitGroup
}

// Run is the hub's controller.
func (h *Hub) Run(ctx context.Context, log store.Writer) error {
	t := &term{Hub: h, log: log, liveness: newLiveness()}
	defer t.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failed := make(chan error, 1)
	t.running.Go(func() { failed <- t.liveness.run(ctx, log, h.config.Logger) })

	feed := h.config.Store.Follow()
	t.expectAll(feed.Snapshot())
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case a := <-h.arrivals:
			t.running.Go(func() { t.serve(ctx, a.conn, a.first) })
		case <-h.config.Cluster.PeersChanged():
			h.announce(h.config.Cluster.Peers())
		case <-feed.Ready():
			for commit := range feed.Commits() {
				t.relay(commit)
			}
		}
	}
}

// expectAll gives every ready node the time to find this leader: an election is no fault of theirs.
func (t *term) expectAll(state *store.Snapshot) {
	beats := t.config.Heartbeats
	patience := max(beats.FailoverTTL, beats.ttl(linked(state))) + beats.Grace
	for node := range store.Nodes.All(state) {
		if node.Status == model.NodeReady {
			t.liveness.expect(node.ID, patience)
		}
	}
	for m := range store.Members.All(state) {
		if !m.Server && m.Status == model.MemberAlive {
			t.liveness.expect(m.ID, patience)
		}
	}
}

// linked is about how many agents send heartbeats.
func linked(state *store.Snapshot) int { return store.Nodes.Len(state) + store.Members.Len(state) }

// relay tells each link what a commit means to its node.
func (t *term) relay(commit *table.Commit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if commit.Restored {
		t.expectAll(commit.Snapshot)
		for _, l := range t.links {
			l.hangUp()
		}
	}
	for _, change := range store.Nodes.Changes(commit) {
		// A node that is still there comes back, and registers again.
		if l := t.links[change.Row().ID]; l != nil && (change.New == nil || change.New.Status != model.NodeReady && change.Old.Status == model.NodeReady) {
			l.hangUp()
		} else if l != nil && change.Old != nil && change.Old.SchedulingEligibility != change.New.SchedulingEligibility {
			l.post(func(o *outgoing) { o.beat = true })
		}
	}
	for _, change := range store.Members.Changes(commit) {
		if l := t.links[change.Row().ID]; l != nil && change.Old != nil && change.Old.Status == model.MemberAlive && (change.New == nil || change.New.Status != model.MemberAlive) {
			l.hangUp()
		}
	}
	changed := map[*link][]model.ID{}
	for _, change := range store.Allocs.Changes(commit) {
		alloc := change.Row()
		if l := t.links[alloc.NodeID]; l != nil && (change.New == nil || alloc.AllocModifyIndex == change.Index) {
			changed[l] = append(changed[l], alloc.ID)
		}
	}
	for l, ids := range changed {
		l.post(func(o *outgoing) { o.add(ids...) })
	}
}

// announce tells every node which servers there are now.
func (h *Hub) announce(servers []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.links {
		l.post(func(o *outgoing) { o.servers, o.beat = servers, true })
	}
}

// attach makes the link its node's only one, until the function returned is called.
func (h *Hub) attach(l *link) (detach func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if older := h.links[l.node]; older != nil {
		older.hangUp()
	}
	h.links[l.node] = l
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.links[l.node] == l {
			delete(h.links, l.node)
		}
	}
}

// Dial returns a connection on which the node serves HTTP.
func (h *Hub) Dial(ctx context.Context, node model.ID) (net.Conn, error) {
	call, answer := model.NewID(), make(chan net.Conn, 1)
	h.mu.Lock()
	l := h.links[node]
	if l != nil {
		h.calls[call] = answer
		l.post(func(o *outgoing) { o.calls = append(o.calls, call) })
	}
	h.mu.Unlock()
	if l == nil {
		return nil, model.Unavailablef("No path to node: %s is not connected", node.Short())
	}
	ctx, cancel := context.WithTimeout(ctx, nodelink.Patience)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	select {
	case conn := <-answer:
		return l.tie(conn), nil
	case <-ctx.Done():
		if h.claim(call) == nil { // the answer is on its way after all
			return l.tie(<-answer), nil
		}
		return nil, model.Unavailablef("No path to node: %s does not answer", node.Short())
	}
}

// tie closes a connection when the link ends, so that no request outwaits a node that has gone silent.
func (l *link) tie(conn net.Conn) net.Conn {
	return tiedConn{conn, context.AfterFunc(l.open, func() { _ = conn.Close() })}
}

type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

// claim takes a call off the list. Only whoever gets it may answer.
func (h *Hub) claim(call model.ID) chan net.Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	answer := h.calls[call]
	delete(h.calls, call)
	return answer
}
