package dns

import (
	"context"
	"math/rand/v2"

	"github.com/miekg/dns"
)

// maxRecursions bounds the sockets held for a recursor that is silent, or that sends questions back here.
const maxRecursions = 1024

// recurse returns the first real answer that a recursor gives, or nil.
func (s *Server) recurse(ctx context.Context, request *dns.Msg, overUDP bool) *dns.Msg {
	if len(s.Recursors) == 0 || !s.recursions.TryAcquire(1) {
		return nil
	}
	defer s.recursions.Release(1)
	client := dns.Client{Net: "tcp", Timeout: s.RecursorTimeout}
	if overUDP {
		client.Net = "udp"
	}
	first := 0
	if s.RecursorStrategy == "random" {
		first = rand.N(len(s.Recursors))
	}
	for i := range s.Recursors {
		recursor := s.Recursors[(first+i)%len(s.Recursors)]
		reply, _, err := client.ExchangeContext(ctx, request, recursor)
		if err == nil && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			return reply
		}
		s.Logger.Debug("a DNS recursor gave no answer", "recursor", recursor, "name", request.Question[0].Name, "error", err)
	}
	return nil
}
