package dns

import (
	"context"
	"net"
	"slices"
	"sort"
	"strings"

	"github.com/miekg/dns"
)

const (
	// maxUDP is the largest packet that the server takes, and says so under EDNS.
	maxUDP = 4096
	// maxDatagram is the most that UDP carries, whatever a client asks for.
	maxDatagram = 65507
	// maxAliases bounds a chain of CNAMEs, which the catalog may well tie in a loop.
	maxAliases = 3
)

// An exchange is one question on its way to an answer.
type exchange struct {
	*Server
	*prepared
	ctx context.Context
	dns.Question
	reply *dns.Msg

	domain  string // the one that the question is under
	limit   int    // of the hosts to answer with, or 0 for all
	clipped bool   // whether to tell the client of hosts that the limit leaves out
	aliases int    // how many led to this question
	// described holds, for each SRV record, how many extra records there are up to its own.
	described []int
	cutShort  bool // by the context
}

// ServeDNS answers for the library's server.
func (s *Server) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	_, overUDP := w.LocalAddr().(*net.UDPAddr)
	if reply := s.reply(s.alive, request, overUDP); reply != nil {
		_ = w.WriteMsg(reply) // a client that has gone needs no answer
	}
}

// reply returns nil if the context ends before the answer is known.
func (s *Server) reply(ctx context.Context, request *dns.Msg, overUDP bool) *dns.Msg {
	switch {
	case request.Opcode != dns.OpcodeQuery:
		return new(dns.Msg).SetRcode(request, dns.RcodeNotImplemented)
	case len(request.Question) != 1:
		return new(dns.Msg).SetRcodeFormatError(request)
	}
	x := exchange{Server: s, prepared: s.current.Load(), ctx: ctx, Question: request.Question[0], reply: new(dns.Msg).SetReply(request)}
	x.reply.RecursionAvailable = x.recurses()
	edns := request.IsEdns0()
	room := x.setLimit(edns, overUDP)
	switch {
	case edns != nil && edns.Version() != 0:
		x.reply.Rcode = dns.RcodeBadVers
	case x.Consul != nil && slices.ContainsFunc(x.domains, func(domain string) bool { return dns.IsSubDomain(domain, x.Name) }):
		if relayed := x.delegate(request, overUDP); relayed != nil {
			relayed.Truncate(room)
			return relayed
		}
	case !x.answer():
		if relayed := x.recurse(request, overUDP); relayed != nil {
			relayed.Truncate(room)
			return relayed
		}
		x.reply.Rcode = dns.RcodeServerFailure
	}
	if x.cutShort {
		return nil
	}
	if edns != nil {
		x.reply.Extra = append(x.reply.Extra, ednsReply(edns))
	}
	x.fit(room)
	return x.reply
}

// setLimit settles how many hosts the answer may have, and returns how many bytes.
func (x *exchange) setLimit(edns *dns.OPT, overUDP bool) (room int) {
	if x.Qtype != dns.TypeSRV {
		x.limit = x.ARecordLimit
	}
	switch {
	case !overUDP:
		return dns.MaxMsgSize
	case edns != nil && edns.UDPSize() > dns.MinMsgSize:
		return min(int(edns.UDPSize()), maxDatagram)
	case x.limit == 0 || x.limit > x.UDPAnswerLimit:
		x.limit, x.clipped = x.UDPAnswerLimit, x.EnableTruncate
	}
	return dns.MinMsgSize
}

func (x *exchange) hosts(lookup Lookup) ([]Host, error) {
	hosts, err := x.source(x.ctx, lookup)
	x.cutShort = x.cutShort || err != nil && x.ctx.Err() != nil
	return hosts, err
}

// fit drops the records for which there is no room. Any few instances are a whole answer, so
// the client is sent on to TCP only if the configuration asks for that, or if none is left.
func (x *exchange) fit(room int) {
	reply := x.reply
	answers, clipped := len(reply.Answer), reply.Truncated
	if x.described != nil && reply.Len() > room {
		x.keepWholeTargets(room)
	}
	reply.Truncate(room) // which compresses only what would not fit otherwise
	reply.Truncated = clipped || len(reply.Answer) < answers && (x.EnableTruncate || len(reply.Answer) == 0)
}

// keepWholeTargets keeps as many SRV records as fit with their addresses, which would otherwise be the first to go.
func (x *exchange) keepWholeTargets(room int) {
	reply := x.reply
	answers, extra := reply.Answer, reply.Extra
	edns := extra[x.described[len(answers)-1]:]
	keep := func(last int) {
		reply.Answer, reply.Extra = answers[:last+1], slices.Concat(extra[:x.described[last]], edns)
	}
	reply.Compress = true
	tooMany := sort.Search(len(answers), func(last int) bool { keep(last); return reply.Len() > room })
	keep(max(tooMany-1, 0))
}

// ednsReply echoes the client's subnet with a scope of 0, which says that the answer holds for all.
func ednsReply(asked *dns.OPT) *dns.OPT {
	reply := &dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT, Class: maxUDP}}
	for _, option := range asked.Option {
		if subnet, ok := option.(*dns.EDNS0_SUBNET); ok {
			subnet.SourceScope = 0
			reply.Option = append(reply.Option, subnet)
		}
	}
	return reply
}

// answer fills in the reply, unless the question is for another server.
func (x *exchange) answer() (ours bool) {
	asked := strings.ToLower(x.Name)
	for _, domain := range x.domains {
		if labels, ok := strings.CutSuffix(asked, domain); ok && (labels == "" || strings.HasSuffix(labels, ".")) {
			x.domain, x.reply.Authoritative = domain, true
			x.inDomain(strings.TrimSuffix(labels, "."))
			return true
		}
	}
	if ip, ok := parseReverse(asked); ok {
		x.domain = x.Domain
		return x.pointer(ip)
	}
	return false
}

func (x *exchange) inDomain(labels string) {
	exists, err := true, error(nil)
	switch {
	case x.Qtype == dns.TypeAXFR || x.Qtype == dns.TypeIXFR:
		x.reply.Rcode = dns.RcodeNotImplemented
		return
	case x.Qtype == dns.TypeSOA:
		x.reply.Answer = []dns.RR{x.soa()}
		x.reply.Ns = x.nameServers()
	case x.Qtype == dns.TypeNS && labels == "":
		x.reply.Answer = x.nameServers()
	case labels != "":
		exists, err = x.lookUp(labels)
	}
	if err != nil {
		if !x.cutShort {
			x.Logger.Debug("cannot answer a DNS question", "name", x.Name, "error", err)
		}
		x.reply.Rcode = dns.RcodeServerFailure
		return
	}
	if !exists {
		x.reply.Rcode = dns.RcodeNameError
	}
	if len(x.reply.Answer) == 0 {
		x.reply.Ns = []dns.RR{x.soa()}
	}
}

func (x *exchange) lookUp(labels string) (exists bool, err error) {
	n, ok := parseName(labels)
	if !ok {
		return x.isBranch(labels), nil
	}
	if n.Kind == literal {
		ip, ok := parseLiteral(n.Name)
		if ok && x.wants(ip) {
			x.reply.Answer = []dns.RR{addressRecord(x.Name, ip, x.NodeTTL)}
		}
		return ok, nil
	}
	if n.Datacenter == x.Datacenter {
		n.Datacenter = ""
	}
	hosts, err := x.hosts(n.Lookup)
	if err != nil || len(hosts) == 0 {
		return false, err
	}
	if n.Kind == Node {
		x.node(&hosts[0])
		return true, nil
	}
	return x.service(n, hosts), nil
}

// isBranch reports whether there are names below this one. A resolver that asks
// label by label takes NXDOMAIN to deny them all (RFC 8020).
func (x *exchange) isBranch(labels string) bool {
	_, ok := parseName("x." + labels)
	return ok || labels == x.Datacenter
}

// follow returns the address records of a host name, from the catalog or the recursors.
func (x *exchange) follow(host string) []dns.RR {
	if x.aliases == maxAliases {
		return nil
	}
	next := exchange{
		Server: x.Server, prepared: x.prepared, ctx: x.ctx, reply: new(dns.Msg), limit: x.limit, aliases: x.aliases + 1,
		Question: dns.Question{Name: host, Qtype: x.Qtype, Qclass: dns.ClassINET},
	}
	if x.Qtype == dns.TypeSRV {
		next.Qtype = dns.TypeA
	}
	if next.answer() {
		x.cutShort = x.cutShort || next.cutShort
		return next.reply.Answer
	}
	if relayed := x.recurse(new(dns.Msg).SetQuestion(host, next.Qtype).SetEdns0(maxUDP, false), true); relayed != nil {
		return relayed.Answer
	}
	return nil
}
