// Package transport carries every protocol between agents over a server's one
// RPC port. The first byte of a connection says which follows.
package transport

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// A Protocol is the first byte of a connection. None is ASCII or one of
// Nomad's, so a browser or a Nomad agent that strays here is turned away.
type Protocol byte

// The protocols.
const (
	Raft Protocol = 0xA1 + iota
	NodeLink
	HTTP
)

// patience is how long connecting, or naming the protocol, may take.
const patience = 10 * time.Second

// A Mux sorts the connections of one listener by protocol.
type Mux struct {
	listener    net.Listener
	credentials *Credentials
	queues      map[Protocol]*Queue
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// NewMux takes over the listener.
func NewMux(listener net.Listener, credentials *Credentials) *Mux {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mux{listener: listener, credentials: credentials, queues: map[Protocol]*Queue{}, stop: stop}
	for _, protocol := range []Protocol{Raft, NodeLink, HTTP} {
		m.queues[protocol] = NewQueue(listener.Addr())
	}
	m.running.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				m.running.Go(func() { m.sort(ctx, conn) })
			} else if ctx.Err() == nil {
				time.Sleep(50 * time.Millisecond) // most likely out of descriptors
			}
		}
	})
	return m
}

func (m *Mux) sort(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var first [1]byte
	_, err := io.ReadFull(conn, first[:])
	if queue := m.queues[Protocol(first[0])]; err == nil && queue != nil && keep() {
		queue.Push(conn)
	}
}

// Listener yields the connections of one protocol.
func (m *Mux) Listener(protocol Protocol) net.Listener { return m.queues[protocol] }

// Close stops accepting. Connections already handed out stay open.
func (m *Mux) Close() error {
	m.stop()
	err := m.listener.Close()
	for _, queue := range m.queues {
		_ = queue.Close()
	}
	m.running.Wait()
	return err
}
