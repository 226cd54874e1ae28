package checks

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

// dial connects, with TLS if there is a configuration for it. The connection's reads and writes end with ctx.
func dial(ctx context.Context, network, address string, config *tls.Config) (conn net.Conn, err error) {
	plain := &net.Dialer{KeepAlive: -1}
	if config == nil {
		conn, err = plain.DialContext(ctx, network, address)
	} else {
		conn, err = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext(ctx, network, address)
	}
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	}
	return conn, err
}

// TCP passes if a connection is accepted.
type TCP struct {
	Address string
	TLS     *tls.Config // if set, a handshake must succeed too
}

// Probe connects once.
func (t TCP) Probe(ctx context.Context, _ int) Result {
	conn, err := dial(ctx, "tcp", t.Address, t.TLS)
	if err != nil {
		return failed("%v", err)
	}
	conn.Close()
	if t.TLS != nil {
		return passed("TCP+TLS connect %s: Success", t.Address)
	}
	return passed("TCP connect %s: Success", t.Address)
}

// UDP passes unless a datagram is refused. Silence passes, since a service need not answer.
type UDP struct{ Address string }

// Probe sends an empty datagram, and waits for an answer or a refusal.
func (u UDP) Probe(ctx context.Context, _ int) Result {
	conn, err := dial(ctx, "udp", u.Address, nil)
	if err != nil {
		return failed("%v", err)
	}
	defer conn.Close()
	if _, err := conn.Write(nil); err != nil {
		return failed("%v", err)
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil && !timedOut(err) {
		return failed("%v", err)
	}
	return passed("UDP connect %s: Success", u.Address)
}
