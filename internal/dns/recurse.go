package dns

import (
	"math/rand/v2"

	"github.com/miekg/dns"
)

// maxRecursions bounds the sockets held for a recursor that is silent, or that sends questions back here.
const maxRecursions = 1024

func (p *prepared) recurses() bool { return len(p.Recursors) > 0 || p.OtherRecursors != nil }

// recurse returns the first real answer that a recursor gives, or nil.
func (x *exchange) recurse(request *dns.Msg, overUDP bool) *dns.Msg {
	if !x.recurses() {
		return nil
	}
	if len(x.Recursors) == 0 {
		return x.relay(request, overUDP, x.OtherRecursors, 0)
	}
	first := 0
	if x.RecursorStrategy == "random" {
		first = rand.N(len(x.Recursors))
	}
	return x.relay(request, overUDP, func() []string { return x.Recursors }, first)
}

// delegate asks the other catalog, and returns its answer unless this one has a name that it lacks. While it is
// silent no name is denied, since resolvers would remember that.
func (x *exchange) delegate(request *dns.Msg, overUDP bool) *dns.Msg {
	relayed := x.relay(request, overUDP, x.Consul, 0)
	if x.cutShort || relayed != nil && relayed.Rcode == dns.RcodeSuccess {
		return relayed
	}
	if x.answer(); x.reply.Rcode == dns.RcodeSuccess {
		return nil
	}
	x.reply.Rcode, x.reply.Ns = dns.RcodeServerFailure, nil
	return relayed
}

// relay asks some name servers in turn, from the first.
func (x *exchange) relay(request *dns.Msg, overUDP bool, list func() []string, first int) *dns.Msg {
	if x.cutShort = x.ctx.Err() != nil; x.cutShort || !x.recursions.TryAcquire(1) {
		return nil
	}
	defer x.recursions.Release(1)
	client := dns.Client{Net: "tcp", Timeout: x.RecursorTimeout}
	if overUDP {
		client.Net = "udp"
	}
	recursors := list()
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
