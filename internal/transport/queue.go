package transport

import (
	"context"
	"net"
)

// A Queue is a net.Listener whose connections were made elsewhere.
type Queue struct {
	addr  net.Addr
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

// NewQueue returns a listener that claims the address.
func NewQueue(addr net.Addr) *Queue {
	open, cancel := context.WithCancel(context.Background())
	return &Queue{addr, make(chan net.Conn), open, cancel}
}

// Push waits until the connection is accepted, or closes it if the queue is closed.
func (q *Queue) Push(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.open.Done():
		_ = conn.Close()
	}
}

// Dial connects to the queue within the process, whatever the address.
func (q *Queue) Dial(ctx context.Context, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case q.conns <- far:
		return near, nil
	case <-q.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept returns the next connection that is pushed.
func (q *Queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.open.Done():
		return nil, net.ErrClosed
	}
}

// Close ends Accept and Push.
func (q *Queue) Close() error { q.close(); return nil }

// Addr is the address given to NewQueue.
func (q *Queue) Addr() net.Addr { return q.addr }
