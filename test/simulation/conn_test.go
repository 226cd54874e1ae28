package simulation

import (
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// A conn is one end of a stream. The network's lock guards it.
type conn struct {
	net      *network
	way      way // of what it writes
	peer     *conn
	inbox    []segment
	deadline time.Time
	closed   bool
	stirred  chan struct{}
}

type segment struct {
	data []byte
	end  error
	due  time.Time
}

func (n *network) newConn(w way) *conn {
	c := &conn{net: n, way: w, stirred: make(chan struct{}, 1)}
	n.conns[c] = struct{}{}
	return c
}

func (c *conn) wake() {
	select {
	case c.stirred <- struct{}{}:
	default:
	}
}

func (c *conn) post(s segment) {
	takes, lost := c.net.travel(c.way)
	if lost {
		takes += retransmission
	}
	s.due = time.Now().Add(takes)
	c.peer.inbox = append(c.peer.inbox, s)
	c.peer.wake()
}

func (c *conn) Write(b []byte) (int, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.post(segment{data: slices.Clone(b)})
	return len(b), nil
}

func (c *conn) Read(b []byte) (int, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for {
		now, until := time.Now(), c.deadline
		var rerouted <-chan struct{}
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case !until.IsZero() && !now.Before(until):
			return 0, os.ErrDeadlineExceeded
		case len(c.inbox) == 0:
		case c.net.routes[c.peer.way].cut:
			rerouted = c.net.rerouted
		case c.inbox[0].due.After(now):
			if until.IsZero() || c.inbox[0].due.Before(until) {
				until = c.inbox[0].due
			}
		case c.inbox[0].end != nil:
			return 0, c.inbox[0].end
		default:
			n := copy(b, c.inbox[0].data)
			if c.inbox[0].data = c.inbox[0].data[n:]; len(c.inbox[0].data) == 0 {
				c.inbox = c.inbox[1:]
			}
			return n, nil
		}
		var alarm <-chan time.Time
		if !until.IsZero() {
			alarm = time.After(until.Sub(now))
		}
		c.net.mu.Unlock()
		select {
		case <-c.stirred:
		case <-rerouted:
		case <-alarm:
		}
		c.net.mu.Lock()
	}
}

func (c *conn) Close() error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	c.hangUp()
	return nil
}

func (c *conn) hangUp() {
	if !c.closed {
		c.closed = true
		delete(c.net.conns, c)
		c.post(segment{end: io.EOF})
		c.wake()
	}
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	c.deadline = t
	c.wake()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (*conn) SetWriteDeadline(time.Time) error { return nil } // a write never waits
func (c *conn) LocalAddr() net.Addr            { return &net.TCPAddr{IP: c.way.from.AsSlice()} }
func (c *conn) RemoteAddr() net.Addr           { return &net.TCPAddr{IP: c.way.to.AsSlice()} }
