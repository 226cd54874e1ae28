package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/netns"
	"github.com/muster/muster/internal/node/network"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

const (
	// maxConns keeps one listener from using up the agent's descriptors. Further connections are reset.
	maxConns = 4096
	// linger is how long the last words of tasks that have ended get to reach their peers.
	linger = 2 * time.Second
)

// A stream is a connection whose two directions end apart.
type stream interface {
	net.Conn
	CloseWrite() error
}

// A connector finds the other end for a connection that a listener has accepted.
type connector func(ctx context.Context, accepted *net.TCPConn) (client, server stream, err error)

// A proxy holds the listeners and connections of one allocation.
type proxy struct {
	scope     *runner.Scope
	namespace string
	accepting context.Context
	passing   context.Context // ends a little later
	work      sync.WaitGroup
	complain  rate.Sometimes
}

// newProxy returns one that ends with the context, and keeps the network until it has.
// Call listening once it has all its listeners.
func newProxy(ctx context.Context, s *runner.Scope, namespace network.Namespace) (p *proxy, listening func()) {
	p = &proxy{scope: s, namespace: namespace.Path, accepting: ctx, complain: rate.Sometimes{Interval: 10 * time.Second}}
	passing, cut := context.WithCancel(context.WithoutCancel(ctx))
	p.passing = passing
	p.work.Add(1)
	namespace.Users.Add(1)
	s.Defer(func() {
		defer namespace.Users.Done()
		defer time.AfterFunc(linger, cut).Stop()
		if !s.Ended() {
			cut()
		}
		p.work.Wait()
		cut()
	})
	return p, p.work.Done
}

func (p *proxy) listen(address netip.AddrPort, connect connector) error {
	family := "tcp4"
	if address.Addr().Is6() {
		family = "tcp6"
	}
	var listener *net.TCPListener
	err := netns.Do(p.namespace, func() (err error) {
		listener, err = net.ListenTCP(family, net.TCPAddrFromAddrPort(address))
		return err
	})
	if err != nil {
		return err
	}
	p.scope.Defer(func() { _ = listener.Close() })
	room := semaphore.NewWeighted(maxConns)
	p.work.Go(func() {
		for {
			switch conn, err := listener.AcceptTCP(); {
			case err != nil:
				if !retry.Sleep(p.accepting, 100*time.Millisecond) { // closed, or out of descriptors for now
					return
				}
			case !room.TryAcquire(1):
				p.refuse(conn, errors.New("the listener is at its limit of connections"))
			default:
				p.work.Go(func() {
					defer room.Release(1)
					p.serve(conn, connect)
				})
			}
		}
	})
	return nil
}

func (p *proxy) serve(accepted *net.TCPConn, connect connector) {
	client, server, err := connect(p.passing, accepted)
	if err != nil {
		p.refuse(accepted, err)
		return
	}
	abort := func() { reset(client); reset(server) }
	defer context.AfterFunc(p.passing, abort)()
	pass := func(to, from stream) {
		_, err := io.Copy(to, from)
		if err == nil {
			err = to.CloseWrite()
		}
		if err != nil {
			abort()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pass(client, server) })
	pass(server, client)
	back.Wait()
	_, _ = client.Close(), server.Close() // both have said all that they had to
}

func (p *proxy) refuse(conn *net.TCPConn, why error) {
	if !errors.Is(why, io.EOF) { // a check that the port is open
		p.complain.Do(func() {
			p.scope.Logger.Warn("a sidecar refused a connection", "alloc", p.scope.Alloc().ID, "listener", conn.LocalAddr(), "error", why)
		})
	}
	reset(conn)
}

// reset ends a connection so that its peer cannot take what it has read for the whole.
func reset(conn net.Conn) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_, _ = conn.(*net.TCPConn).SetLinger(0), conn.Close() // either fails only if it is closed
}
