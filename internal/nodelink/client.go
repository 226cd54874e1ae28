package nodelink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// A Host is the node behind a link: a real one or a simulated one.
type Host interface {
	// Fingerprint describes the node as it is now.
	Fingerprint() model.Fingerprint
	// Held lists every allocation that the node has been assigned and not told to remove.
	Held() []Held
	// Assign takes new and changed allocations, and those that the servers have
	// forgotten. The link waits for it, so it must not wait for tasks.
	Assign(allocs []*model.Alloc, removed []model.ID)
}

// Config says how a node reaches its servers.
type Config struct {
	Region  string
	Secret  model.Secret
	Member  *model.Introduction // set for an agent that takes no work
	Servers []string            // RPC addresses; more are learnt from the first that answers
	// IntroToken, if set, returns the node's introduction token.
	IntroToken func() model.Secret
	// Dial connects to a server's node link.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Serve takes over a connection on which a server will send HTTP requests.
	// Without it the node takes none.
	Serve func(net.Conn)
	// Forgotten, if set, is called when the servers may have lost reports that they had stored.
	Forgotten func()
	// Learn, if set, is told the region's servers whenever a server has listed them.
	Learn func(servers []string)
	// Guard, if set, is told whether the servers have ACLs on, at each link and before any work arrives on it.
	Guard  func(*Welcome)
	Logger *slog.Logger
}

// A Client is a node's end of the link.
type Client struct {
	config Config
	host   Host
	wake   chan struct{}
	made   time.Time

	mu         sync.Mutex
	servers    []string
	peers      []string // those that the leader has named
	uplink     uplink
	learnt     chan struct{} // servers have been
	lastHeard  time.Time
	ineligible bool
	heartbeat  time.Duration
	changed    bool // the fingerprint
	outbox     outbox

	restored uint64 // as of the last welcome; the connecting goroutine's own
}

// ErrRefused marks a server's refusal of the node, as opposed to a failure to reach it.
var ErrRefused = errors.New("refused by the server")

// NewClient returns a client that does nothing until Run or Register.
func NewClient(config Config, host Host) *Client {
	c := &Client{config: config, host: host, servers: config.Servers, wake: make(chan struct{}, 1), learnt: make(chan struct{}, 1), made: time.Now()}
	c.linkTo("")
	return c
}

// Report queues the state of an allocation in place of any that is still queued.
// It is sent again, across streams, until a server has stored it.
func (c *Client) Report(report model.AllocReport) {
	c.update(func() { c.outbox.add(report) })
}

// Pending reports whether a report of the allocation has yet to be stored.
func (c *Client) Pending(alloc model.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outbox.holds(alloc)
}

// Refresh has the host's fingerprint sent again.
func (c *Client) Refresh() { c.update(func() { c.changed = true }) }

func (c *Client) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Ineligible reports whether the node is given no new work, as last heard.
func (c *Client) Ineligible() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ineligible
}

// LastHeard is when a server last answered, or zero if none has.
func (c *Client) LastHeard() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastHeard
}

// InTouchUntil is when the node misses its heartbeat, unless a server answers before. That is
// no later than the servers give it up. A client that none has answered counts from its making.
func (c *Client) InTouchUntil() model.Instant {
	c.mu.Lock()
	defer c.mu.Unlock()
	return model.At(cmp.Or(c.lastHeard, c.made)).Add(2 * c.heartbeat)
}

// Register registers the node with the first server that answers, and hangs up.
func (c *Client) Register(ctx context.Context) error {
	s, err := c.connect(ctx, nil)
	if err != nil {
		return err
	}
	return s.Close()
}

// Run keeps a stream open until the context ends.
func (c *Client) Run(ctx context.Context) {
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	var complaint string
	var ended *ending
	for pause := shortest; ; pause = min(2*pause, longest) {
		s, err := c.connect(ctx, ended)
		if errors.Is(err, ErrRefused) {
			c.refused(err)
		}
		if err == nil {
			pause, complaint = shortest, ""
			ended = &ending{server: s.server}
			err = c.converse(ctx, s)
			retry.Sleep(ctx, rand.N(s.stagger+1))
			if moved, ok := errors.AsType[redirect](err); ok {
				ended.successor = string(moved)
				continue
			}
		}
		if ctx.Err() != nil {
			return
		}
		if err.Error() != complaint {
			complaint = err.Error()
			c.config.Logger.Warn("no link to a server; tasks keep running", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause)): // so that a fleet does not return in step
		}
	}
}

// A stream is an open link to one server.
type stream struct {
	Conn
	server    string
	term      uint64
	heartbeat time.Duration
	stagger   time.Duration
}

func (c *Client) greet(ctx context.Context, server string) (stream, error) {
	conn, err := c.config.Dial(ctx, server)
	if err != nil {
		return stream{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := stream{Conn: Conn{conn}, server: server}
	hello := Hello{Protocol, c.config.Region, c.config.Secret, c.host.Fingerprint(), c.host.Held(), "", c.config.Member}
	if c.config.IntroToken != nil {
		hello.IntroToken = c.config.IntroToken()
	}
	var reply Down
	if err = s.Send(&Up{Hello: &hello}); err == nil {
		err = s.Receive(&reply, Patience)
	}
	if err == nil && reply.Leader != "" {
		err = redirect(reply.Leader)
	} else if err == nil && reply.Welcome == nil {
		err = fmt.Errorf("%w: %s", ErrRefused, reply.Refusal)
	}
	if err != nil {
		_ = conn.Close()
		return stream{}, err
	}
	s.heartbeat, s.term, s.stagger = reply.Welcome.Heartbeat, reply.Welcome.Term, max(0, reply.Welcome.Stagger)
	if reply.Welcome.Restored != c.restored && c.config.Forgotten != nil {
		c.restored = reply.Welcome.Restored
		c.config.Forgotten()
	}
	c.heard(&reply)
	return s, nil
}

// heard notes what a message says about the link itself.
func (c *Client) heard(message *Down) {
	if message.Welcome != nil && c.config.Guard != nil {
		c.config.Guard(message.Welcome)
	}
	c.update(func() {
		if c.lastHeard = time.Now(); message.Call.IsZero() {
			c.ineligible = message.Ineligible
		}
		if message.Welcome != nil {
			c.heartbeat = message.Welcome.Heartbeat
			c.learn(message.Welcome.Servers)
		} else if len(message.Servers) > 0 {
			c.learn(message.Servers)
		}
		if message.Stored {
			c.outbox.stored()
		}
	})
	listed := message.Servers
	if message.Welcome != nil {
		listed = message.Welcome.Servers
	}
	if len(listed) > 0 && c.config.Learn != nil {
		c.config.Learn(listed)
	}
}

// converse runs a stream until it fails.
func (c *Client) converse(ctx context.Context, s stream) error {
	defer c.update(c.outbox.requeue)
	c.linkTo(s.server)
	defer c.linkTo("")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.lookOut(ctx, s) })
	context.AfterFunc(ctx, func() { _ = s.Close() })
	group.Go(func() error { return c.send(ctx, s) })
	group.Go(func() error {
		for {
			var message Down
			if err := s.Receive(&message, 3*s.heartbeat); err != nil {
				return fmt.Errorf("%s: %w", s.server, err)
			}
			c.heard(&message)
			if len(message.Allocs)+len(message.Removed) > 0 {
				c.host.Assign(message.Allocs, message.Removed)
			}
			if !message.Call.IsZero() && c.config.Serve != nil {
				group.Go(func() error { c.answer(ctx, s.server, message.Call); return nil })
			}
		}
	})
	return group.Wait()
}

func (c *Client) send(ctx context.Context, s stream) error {
	heartbeat := time.NewTicker(s.heartbeat)
	defer heartbeat.Stop()
	for due := false; ; {
		var message Up
		c.mu.Lock()
		changed := c.changed
		c.changed, message.Reports = false, c.outbox.take()
		c.mu.Unlock()
		if changed {
			message.Fingerprint = new(c.host.Fingerprint())
		}
		if due || changed || len(message.Reports) > 0 {
			if err := s.Send(&message); err != nil {
				return fmt.Errorf("%s: %w", s.server, err)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.wake:
			due = false
		case <-heartbeat.C:
			due = true
		}
	}
}

func (c *Client) answer(ctx context.Context, server string, call model.ID) {
	conn, err := c.config.Dial(ctx, server)
	if err == nil {
		if err = errors.Join(Conn{conn}.Send(&Up{Answer: call}), conn.SetDeadline(time.Time{})); err == nil {
			c.config.Serve(conn)
			return
		}
		_ = conn.Close()
	}
	c.config.Logger.Warn("cannot take a server's request", "server", server, "error", err)
}
