package dns

import (
	"math/rand/v2"

	"github.com/miekg/dns"
)

// maxRecursions bounds the sockets held for a recursor that is silent, or that sends questions back here.
const maxRecursions = 1024

// recurse returns the first real answer that a recursor gives, or nil.
func (x *exchange) recurse(request *dns.Msg, overUDP bool) *dns.Msg {
	if len(x.Recursors) == 0 {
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
	first := 0
	if x.RecursorStrategy == "random" {
		first = rand.N(len(x.Recursors))
	}
	for i := range x.Recursors {
		recursor := x.Recursors[(first+i)%len(x.Recursors)]
		reply, _, err := client.ExchangeContext(x.ctx, request, recursor)
		if err == nil && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			return reply
		}
		x.Logger.Debug("a DNS recursor gave no answer", "recursor", recursor, "name", request.Question[0].Name, "error", err)
	}
	return nil
}
