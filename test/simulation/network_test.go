package simulation

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/transport"
)

// A network joins machines, which it knows by their IP addresses. Its streams are as TCP's:
// what is lost is sent again and so comes late, and what meets a cut waits for its end.
type network struct {
	mu        sync.Mutex
	random    *rand.Rand
	routes    map[way]route
	rerouted  chan struct{} // closed when a route changes
	listeners map[netip.AddrPort]*listener
	conns     map[*conn]struct{}
}

// A way is one direction between two machines.
type way struct{ from, to netip.Addr }

// A route is what is wrong with a way.
type route struct {
	cut   bool
	loss  float64
	delay time.Duration // at most
}

const latency, retransmission = 2 * time.Millisecond, 200 * time.Millisecond

func newNetwork(random *rand.Rand) *network {
	return &network{
		random: random, routes: map[way]route{}, rerouted: make(chan struct{}),
		listeners: map[netip.AddrPort]*listener{}, conns: map[*conn]struct{}{},
	}
}

func (n *network) reroute(change func(map[way]route)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n.routes)
	close(n.rerouted)
	n.rerouted = make(chan struct{})
}

// travel draws the fate of one message. The caller holds the lock.
func (n *network) travel(w way) (takes time.Duration, lost bool) {
	r := n.routes[w]
	return 1 + time.Duration(n.random.Int64N(int64(latency+r.delay))), n.random.Float64() < r.loss
}

// reset breaks every connection of a machine, and what was on its way is lost.
func (n *network) reset(machine netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if c.way.from == machine || c.way.to == machine {
			c.inbox = []segment{{end: syscall.ECONNRESET}}
			c.wake()
		}
	}
}

// A process is one run of an agent on a machine. Once it is killed, nothing more comes from it.
type process struct {
	*network
	ip     netip.Addr
	killed bool
}

func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killed = true
	for c := range p.conns {
		if c.way.from == p.ip {
			c.hangUp()
		}
	}
	for address := range p.listeners {
		if address.Addr() == p.ip {
			delete(p.listeners, address)
		}
	}
}

type listener struct {
	*transport.Queue
	packets chan *memberlist.Packet
}

func (p *process) listen(port uint16) *listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := netip.AddrPortFrom(p.ip, port)
	p.listeners[address] = &listener{transport.NewQueue(net.TCPAddrFromAddrPort(address)), make(chan *memberlist.Packet, 64)}
	return p.listeners[address]
}

// send sends a datagram, from the same port as it goes to.
func (p *process) send(to netip.AddrPort, data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w, l := way{p.ip, to.Addr()}, p.listeners[to]
	if takes, lost := p.travel(w); !lost && !p.killed && !p.routes[w].cut && l != nil {
		sent := &memberlist.Packet{From: &net.UDPAddr{IP: p.ip.AsSlice(), Port: int(to.Port())}, Buf: slices.Clone(data), Timestamp: time.Now().Add(takes)}
		time.AfterFunc(takes, func() {
			select {
			case l.packets <- sent:
			default:
			}
		})
	}
}

func (p *process) dial(ctx context.Context, address string) (net.Conn, error) {
	to := netip.MustParseAddrPort(address)
	there, back := way{p.ip, to.Addr()}, way{to.Addr(), p.ip}
	p.mu.Lock()
	for !p.killed && (p.routes[there].cut || p.routes[back].cut) {
		rerouted := p.rerouted
		p.mu.Unlock()
		select {
		case <-rerouted:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	l := p.listeners[to]
	if l == nil || p.killed {
		return nil, syscall.ECONNREFUSED
	}
	near, far := p.newConn(there), p.newConn(back)
	near.peer, far.peer = far, near
	go l.Push(far)
	return near, nil
}

// dialRPC is a transport.Dialer.
func (p *process) dialRPC(ctx context.Context, address string, protocol transport.Protocol) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	c, err := p.dial(ctx, address)
	if err == nil {
		_, err = c.Write([]byte{byte(protocol)})
	}
	return c, err
}
