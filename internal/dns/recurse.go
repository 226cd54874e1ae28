package dns

import (
	"math/rand/v2"

	"github.com/miekg/dns"
)

// maxRecursions bounds the sockets held for a recursor that is silent, or that sends questions back here.
const maxRecursions = 1024

func (s *Server) recurses() bool { return len(s.Recursors) > 0 || s.OtherRecursors != nil }

// recurse returns the first real answer that a recursor gives, or nil.
func (x *exchange) recurse(request *dns.Msg, overUDP bool) *dns.Msg {
	if !x.recurses() {
		return nil
	}
	if x.cutShort = x.ctx.Err() != nil; x.cutShort || !x.recursions.TryAcquire(1) {
		return nil
	}
	defer x.recursions.Release(1)
	client := dns.Client{Net: "tcp", Timeout: x.RecursorTimeout}
	if overUDP {
		client.Net = "udp"
	}
	first, recursors := 0, x.Recursors
	if len(recursors) == 0 {
		recursors = x.OtherRecursors()
	} else if x.RecursorStrategy == "random" {
		first = rand.N(len(recursors))
	}
	for i := range recursors {
		recursor := recursors[(first+i)%len(recursors)]
		reply, _, err := client.ExchangeContext(x.ctx, request, recursor)
		if err == nil && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			return reply
		}
		x.Logger.Debug("a DNS recursor gave no answer", "recursor", recursor, "name", request.Question[0].Name, "error", err)
	}
	return nil
}
