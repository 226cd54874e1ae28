package simulation

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// A gossiper carries a server's gossip over the network.
type gossiper struct {
	process *process
	port    *listener
	streams chan net.Conn
	closed  chan struct{}
}

func newGossiper(p *process) *gossiper {
	g := &gossiper{p, p.listen(gossipPort), make(chan net.Conn), make(chan struct{})}
	go func() {
		for c, err := g.port.Accept(); err == nil; c, err = g.port.Accept() {
			select {
			case g.streams <- c:
			case <-g.closed:
			}
		}
	}()
	return g
}

func (g *gossiper) FinalAdvertiseAddr(ip string, port int) (net.IP, int, error) {
	return net.ParseIP(ip).To4(), port, nil
}

func (g *gossiper) WriteTo(data []byte, address string) (time.Time, error) {
	g.process.send(netip.MustParseAddrPort(address), data)
	return time.Now(), nil
}

func (g *gossiper) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return g.process.dial(ctx, address)
}

func (g *gossiper) PacketCh() <-chan *memberlist.Packet { return g.port.packets }
func (g *gossiper) StreamCh() <-chan net.Conn           { return g.streams }

func (g *gossiper) Shutdown() error {
	close(g.closed)
	return g.port.Close()
}
