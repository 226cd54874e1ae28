package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
)

// returnEvery is how close together a fleet's nodes come back, since each costs the leader a handshake and a comparison.
const returnEvery = time.Millisecond

// serve handles one connection from its first message to its end.
func (t *term) serve(ctx context.Context, conn nodelink.Conn, first *nodelink.Up) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })

	if first.Hello == nil {
		if conn.SetDeadline(time.Time{}) == nil {
			if answer := t.claim(first.Answer); answer != nil {
				keepOpen()
				answer <- conn.Conn
			}
		}
		return
	}
	l := &link{node: first.Hello.Fingerprint.ID, conn: conn, state: t.config.Store, turns: &t.turns, open: ctx, hangUp: hangUp, sending: true}
	err := t.converse(ctx, l, first.Hello)
	if errors.Is(err, model.ErrInvalid) || errors.Is(err, model.ErrForbidden) {
		t.config.Logger.Warn("refused a node", "from", conn.RemoteAddr(), "error", err)
		_ = conn.Send(&nodelink.Down{Refusal: err.Error()})
	}
	hangUp()
	l.running.Wait()
}

func (t *term) converse(ctx context.Context, l *link, hello *nodelink.Hello) error {
	registration := &store.RegisterNode{Fingerprint: hello.Fingerprint, SecretHash: hello.Secret.Hash()}
	switch {
	case hello.Region != "" && hello.Region != t.config.Region:
		return model.Invalidf("the node is of region %q and the server of %q", hello.Region, t.config.Region)
	case !transport.PeerOf(l.conn.Conn).MayBeNode(l.node.String()):
		return model.Forbiddenf("the certificate is not that of node %s", l.node)
	case hello.Secret == "":
		return model.Invalidf("the node has no secret ID")
	}
	check, register := t.admission(hello, registration)
	if err := check(); err != nil {
		return err
	}
	if known := store.Nodes.Get(l.state.Snapshot(), l.node); hello.Member == nil && (known == nil || known.NodePool != hello.Fingerprint.NodePool) {
		if err := t.config.Vet(hello.IntroToken, &hello.Fingerprint); err != nil {
			return err
		}
	}
	// From here on the link hears of every change, so none can slip between it and what is read next.
	defer t.attach(l)()
	fleet := linked(l.state.Snapshot())
	ttl := t.config.Heartbeats.ttl(fleet)
	patience := ttl + t.config.Heartbeats.Grace
	t.liveness.expect(l.node, patience)
	if err := register(ctx); err != nil {
		return err
	}
	// A leader that has been replaced would have the node drop all that its successor has placed.
	seat := t.config.Cluster.Seat()
	if err := t.config.Cluster.Confirm(ctx, seat); err != nil {
		return err
	}
	welcome := nodelink.Welcome{
		Protocol: nodelink.Protocol, Heartbeat: ttl / 2, Restored: l.state.Snapshot().Floor,
		Guarded: t.config.Guarded, DiscoveryGuarded: t.config.DiscoveryGuarded,
		Servers: t.config.Cluster.Peers(), Term: seat.Term, Stagger: min(time.Duration(fleet)*returnEvery, ttl/4),
	}
	if err := l.conn.Send(&nodelink.Down{Welcome: &welcome, Ineligible: l.ineligible()}); err != nil {
		return err
	}
	var stale []model.ID
	t.turns.do(func() { stale = difference(l.state.Snapshot(), l.node, hello.Held) })
	l.post(func(o *outgoing) {
		o.add(stale...)
		l.sending = false
	})

	var storing sync.Mutex
	for {
		message, err := t.turns.receive(l.conn, patience)
		if err != nil {
			return err
		}
		t.liveness.expect(l.node, patience)
		switch {
		case message.Fingerprint != nil && hello.Member == nil:
			message.Fingerprint.ID, message.Fingerprint.NodePool = l.node, hello.Fingerprint.NodePool
			if err := t.register(ctx, &store.RegisterNode{Fingerprint: *message.Fingerprint, SecretHash: registration.SecretHash}); err != nil {
				return err
			}
			fallthrough
		case len(message.Reports) == 0:
			l.post(func(o *outgoing) { o.beat = true })
		}
		if len(message.Reports) > 0 {
			// In the background, so that a busy log does not hold up heartbeats.
			storing.Lock()
			l.running.Go(func() {
				defer storing.Unlock()
				t.report(ctx, l, message.Reports)
			})
		}
	}
}

// admission returns how a node, or a client that takes no work, is checked and then recorded.
func (t *term) admission(hello *nodelink.Hello, node *store.RegisterNode) (check func() error, register func(context.Context) error) {
	state := t.config.Store
	if hello.Member == nil {
		return func() error {
			if t.config.DiscoveryOnly {
				return model.Invalidf("this server runs under the name consul, and schedules nothing")
			}
			return node.Check(store.Nodes.Get(state.Snapshot(), node.Fingerprint.ID))
		}, func(ctx context.Context) error { return t.register(ctx, node) }
	}
	join := &store.JoinClient{Client: *hello.Member, SecretHash: node.SecretHash}
	join.Client.ID = node.Fingerprint.ID // the one that its certificate was checked for
	return func() error { _, err := join.Check(state.Snapshot()); return err }, func(ctx context.Context) error {
		news, err := join.Check(state.Snapshot())
		if news {
			_, err = t.log.Write(ctx, join)
		}
		return err
	}
}

// register writes only what is news, so that a fleet can reconnect without touching the log.
func (t *term) register(ctx context.Context, c *store.RegisterNode) error {
	old := store.Nodes.Get(t.config.Store.Snapshot(), c.Fingerprint.ID)
	if err := c.Check(old); err != nil || old != nil && old.Status == model.NodeReady && old.Equal(&c.Fingerprint) {
		return err
	}
	_, err := t.log.Write(ctx, c)
	return err
}

// difference lists the allocations that a node holds wrongly or not at all.
func difference(state *store.Snapshot, node model.ID, held []nodelink.Held) (ids []model.ID) {
	has := make(map[model.ID]uint64, len(held))
	for _, h := range held {
		has[h.ID] = h.Index
	}
	for alloc := range store.AllocsByNode.Of(state, node) {
		if index, ok := has[alloc.ID]; index != alloc.AllocModifyIndex && (ok || !alloc.Status.Terminal()) {
			ids = append(ids, alloc.ID)
		}
		delete(has, alloc.ID)
	}
	for id := range has {
		ids = append(ids, id)
	}
	return ids
}

func (t *term) report(ctx context.Context, l *link, reports []model.AllocReport) {
	var news []model.AllocReport
	t.turns.do(func() {
		state := l.state.Snapshot()
		news = slices.DeleteFunc(reports, func(report model.AllocReport) bool { return !store.IsNews(state, &report) })
	})
	if len(news) > 0 {
		if _, err := t.log.Write(ctx, &store.ReportAllocs{Node: l.node, Reports: news}); err != nil {
			l.hangUp() // the node will send them again
			return
		}
	}
	l.post(func(o *outgoing) { o.stored = true })
}
