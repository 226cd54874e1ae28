package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/miekg/dns"
)

const (
	headerSize = 12
	// maxWaiting bounds the questions that wait for a server or a recursor. The clients of any more ask again.
	maxWaiting = 4096
)

// readUDP answers what it can as it reads. The library's server starts a goroutine for each
// packet, and growing its stack costs more than all the rest of an answer from memory.
func (s *Server) readUDP(conn *net.UDPConn) {
	hurried, cancel := context.WithCancel(s.alive)
	cancel()
	in, out := make([]byte, maxUDP), make([]byte, maxUDP)
	for {
		n, client, err := conn.ReadFromUDPAddrPort(in)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		request := new(dns.Msg)
		if request.Unpack(in[:n]) != nil {
			request.Question = nil
		}
		if n < headerSize || request.Response {
			continue
		}
		if reply := s.reply(hurried, request, true); reply != nil {
			send(conn, client, reply, out)
		} else if s.waiting.TryAcquire(1) {
			s.running.Go(func() {
				defer s.waiting.Release(1)
				if reply := s.reply(s.alive, request, true); reply != nil {
					send(conn, client, reply, nil)
				}
			})
		}
	}
}

func send(conn *net.UDPConn, client netip.AddrPort, reply *dns.Msg, buffer []byte) {
	if packet, err := reply.PackBuffer(buffer); err == nil {
		_, _ = conn.WriteToUDPAddrPort(packet, client) // a client that has gone needs no answer
	}
}
