// Package transport carries every protocol between agents over a server's one
// RPC port. The first byte of a connection, inside TLS if there is any, says which
// follows, and the caller's certificate says which it may use.
package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/overload"
)

// A Protocol is the first byte of a connection. None is ASCII or one of
// Nomad's, so a browser or a Nomad agent that strays here is turned away.
type Protocol byte

// The protocols.
const (
	Raft Protocol = 0xA1 + iota
	NodeLink
	HTTP
	Status // between the servers of a region, like Raft
	// Enroll is HTTP for getting and renewing a certificate.
	Enroll
)

var protocolNames = map[Protocol]string{
	Raft: "Raft", NodeLink: "a node's link", HTTP: "the API", Status: "a server's status", Enroll: "enrollment",
}

func (p Protocol) String() string { return cmp.Or(protocolNames[p], "an unknown protocol") }

// patience is how long connecting may take.
const patience = 10 * time.Second

// A Mux sorts the connections of one listener by protocol.
type Mux struct {
	listener    net.Listener
	credentials *Credentials
	admission   Admission
	waiting     Tally
	queues      map[Protocol]*Queue
	complaints  rate.Sometimes // a refused fleet must not flood the log
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// Admission bounds the connections that have yet to be admitted. 0 is no limit.
type Admission struct {
	Timeout      time.Duration
	MaxPerClient int
}

// NewMux takes over the listener.
func NewMux(listener net.Listener, credentials *Credentials, admission Admission) *Mux {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mux{listener: listener, credentials: credentials, admission: admission, queues: map[Protocol]*Queue{}, stop: stop}
	m.complaints = rate.Sometimes{First: 10, Interval: 10 * time.Second}
	for protocol := range protocolNames {
		m.queues[protocol] = NewQueue(listener.Addr())
	}
	if credentials == nil {
		_ = m.queues[Enroll].Close()
	}
	m.running.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				proven := overload.Unproven(conn)
				m.running.Go(func() { m.sort(ctx, conn, proven) })
			} else if ctx.Err() == nil {
				time.Sleep(50 * time.Millisecond) // most likely out of descriptors
			}
		}
	})
	return m
}

func (m *Mux) sort(ctx context.Context, raw net.Conn, proven func()) {
	defer proven()
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.admission.Timeout, math.MaxInt64))
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	if !m.waiting.Add(raw, m.admission.MaxPerClient) {
		cancel()
		m.waiting.Remove(raw)
		return
	}
	conn, protocol, err := m.credentials.accept(raw)
	m.waiting.Remove(raw)
	if queue := m.queues[protocol]; err == nil && queue != nil && keep() {
		proven()
		queue.Push(conn)
		return
	}
	_ = conn.Close()
	if err != nil && m.credentials != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) { // a port check is no news
		m.complaints.Do(func() { m.credentials.logger.Warn("refused a connection", "from", raw.RemoteAddr(), "error", err) })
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
