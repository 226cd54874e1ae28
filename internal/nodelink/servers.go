package nodelink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Servers lists the RPC addresses that the node knows.
func (c *Client) Servers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers
}

// SetServers replaces the addresses, until a server says which there are.
func (c *Client) SetServers(addresses []string) { c.update(func() { c.servers = addresses }) }

// AddServer adds an address, until a server says which there are.
func (c *Client) AddServer(address string) {
	c.update(func() {
		c.servers = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(c.servers), address))))
	})
}

// learn keeps the configured addresses, which may be names that outlast every server.
func (c *Client) learn(servers []string) {
	c.servers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.config.Servers, servers))))
	c.peers = servers
	select {
	case c.learnt <- struct{}{}:
	default:
	}
}

// An uplink is the server that the node has a stream to, if any, for as long as that is so.
type uplink struct {
	server string
	lasts  context.Context
	end    context.CancelCauseFunc
}

func (c *Client) linkTo(server string) { c.relink(server, nil) }

func (c *Client) refused(reason error) { c.relink("", reason) }

func (c *Client) relink(server string, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uplink.end != nil {
		c.uplink.end(cause)
	}
	c.uplink.server = server
	c.uplink.lasts, c.uplink.end = context.WithCancelCause(context.Background())
}

func (c *Client) currentUplink() uplink {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.uplink
}

// Linked reports whether the node has a stream.
func (c *Client) Linked() bool { return c.currentUplink().server != "" }

// Await returns once the node has a stream, or with the next refusal.
func (c *Client) Await(ctx context.Context) error {
	for now := c.currentUplink(); now.server == ""; now = c.currentUplink() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-now.lasts.Done():
			if cause := context.Cause(now.lasts); errors.Is(cause, ErrRefused) {
				return cause
			}
		}
	}
	return nil
}

// Server picks the server to send a request to: the leader, or without a link any, or "" if
// none is known. The context ends when a link is made or lost.
func (c *Client) Server() (address string, best context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if address = c.uplink.server; address == "" && len(c.servers) > 0 {
		address = c.servers[rand.N(len(c.servers))]
	}
	return address, c.uplink.lasts
}

// A redirect is the address of the leader, from a server that knows better than the node.
type redirect string

func (r redirect) Error() string { return "the leader is now " + string(r) }

// An ending is what the node knows from its last stream.
type ending struct{ server, successor string }

// connect tries the last stream's server last, since one that is paused or cut off takes long to fail.
func (c *Client) connect(ctx context.Context, last *ending) (stream, error) {
	servers := slices.Clone(c.Servers())
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	if last != nil {
		if i := slices.Index(servers, last.server); i >= 0 {
			servers = append(slices.Delete(servers, i, i+1), last.server)
		}
		if last.successor != "" {
			servers, last.successor = slices.Insert(servers, 0, last.successor), ""
		}
	}
	err := errors.New("no server is configured")
	for _, server := range servers {
		var s stream
		s, err = c.greet(ctx, server)
		if leader, ok := errors.AsType[redirect](err); ok {
			server = string(leader)
			s, err = c.greet(ctx, server)
		}
		if err == nil {
			return s, nil
		}
		if err = fmt.Errorf("%s: %w", server, err); errors.Is(err, ErrRefused) {
			break
		}
	}
	return stream{}, err
}

// lookOut has another server say when the stream's has been replaced. A leader that
// is paused or cut off cannot say so itself, and its heartbeats take long to be missed.
func (c *Client) lookOut(ctx context.Context, s stream) error {
	for {
		c.mu.Lock()
		others := slices.DeleteFunc(slices.Clone(c.peers), func(server string) bool { return server == s.server })
		alone := len(c.peers) < 2
		c.mu.Unlock()
		var again <-chan time.Time
		if !alone && s.term > 0 {
			if leader := c.awaitSuccessor(ctx, others[rand.N(len(others))], s.term); leader != "" {
				return redirect(leader)
			}
			again = time.After(time.Second/2 + rand.N(time.Second))
		}
		select {
		case <-again:
		case <-c.learnt:
		case <-ctx.Done():
			return nil
		}
	}
}

// lookoutShift is how long a node relies on one server, which may itself be cut off, or removed.
const lookoutShift = 5 * time.Minute

func (c *Client) awaitSuccessor(ctx context.Context, server string, term uint64) (leader string) {
	raw, err := c.config.Dial(ctx, server)
	if err != nil {
		return ""
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	var reply Down
	if conn := (Conn{raw}); conn.Send(&Up{Lookout: term}) != nil || conn.Receive(&reply, lookoutShift+rand.N(lookoutShift)) != nil {
		return ""
	}
	return reply.Leader
}
