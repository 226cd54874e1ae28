package dns

import (
	"cmp"
	"encoding/hex"
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/muster/muster/internal/model"
)

func header(owner string, kind uint16, ttl time.Duration) dns.RR_Header {
	return dns.RR_Header{Name: owner, Rrtype: kind, Class: dns.ClassINET, Ttl: uint32(ttl / time.Second)}
}

func addressRecord(owner string, ip netip.Addr, ttl time.Duration) dns.RR {
	if ip.Is4() {
		return &dns.A{Hdr: header(owner, dns.TypeA, ttl), A: ip.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(owner, dns.TypeAAAA, ttl), AAAA: ip.AsSlice()}
}

func (x *exchange) asks(kind uint16) bool { return x.Qtype == kind || x.Qtype == dns.TypeANY }

func (x *exchange) wants(ip netip.Addr) bool {
	return ip.Is4() && x.asks(dns.TypeA) || ip.Is6() && x.asks(dns.TypeAAAA)
}

// full reports whether the answer has no place for one more host.
func (x *exchange) full() bool {
	if x.limit == 0 || len(x.reply.Answer) < x.limit {
		return false
	}
	x.reply.Truncated = x.clipped
	return true
}

// shuffled yields the hosts in a random order, at a cost that depends little on those that are not taken.
func shuffled(hosts []Host) iter.Seq[*Host] {
	return func(yield func(*Host) bool) {
		order := make([]int32, 0, 64)
		for i := range hosts {
			order = append(order, int32(i))
		}
		for ; len(order) > 0; order = order[1:] {
			next := rand.N(len(order))
			if !yield(&hosts[order[next]]) {
				return
			}
			order[next] = order[0]
		}
	}
}

// nearFirst is shuffled for the hosts of a prepared query.
func nearFirst(hosts []Host) iter.Seq[*Host] {
	return func(yield func(*Host) bool) {
		for _, near := range []bool{true, false} {
			for host := range shuffled(hosts) {
				if host.Chosen.Near == near && !yield(host) {
					return
				}
			}
		}
	}
}

// service answers with the instances that the name selects, and reports whether there are any.
func (x *exchange) service(n name, hosts []Host) (exists bool) {
	ttl, order, isTag := x.serviceTTL(n.Name), shuffled(hosts), func(tag string) bool { return strings.EqualFold(tag, n.tag) }
	if choice := hosts[0].Chosen; choice != nil {
		n.Datacenter, ttl, order = choice.Datacenter, x.serviceTTL(choice.Service), nearFirst(hosts)
		if own, err := time.ParseDuration(choice.TTL); err == nil {
			ttl = own
		}
	}
	type endpoint struct {
		Target
		port uint16
	}
	given, targets := map[endpoint]bool{}, map[string]bool{}
	var alias string
	for host := range order {
		if host.Warning && x.OnlyPassing || n.tag != "" && !slices.ContainsFunc(host.Tags, isTag) {
			continue
		}
		exists = true
		at := endpoint{Target: *host.target()}
		switch {
		case x.Qtype == dns.TypeSRV:
			at.port = host.Port
		case !at.IP.IsValid():
			alias = cmp.Or(alias, hostName(at.Name))
			continue
		case x.wants(at.IP):
		case x.wants(host.OtherIP):
			at.IP = host.OtherIP
		default:
			continue
		}
		if given[at] {
			continue
		}
		if given[at] = true; x.full() {
			break
		}
		if x.Qtype != dns.TypeSRV {
			x.reply.Answer = append(x.reply.Answer, addressRecord(x.Name, at.IP, ttl))
		} else if target := x.targetName(host, n.Datacenter); target != "" {
			x.reply.Answer = append(x.reply.Answer, &dns.SRV{
				Hdr: header(x.Name, dns.TypeSRV, ttl), Priority: 1, Weight: host.Weight, Port: host.Port, Target: target,
			})
			if !targets[target] {
				targets[target] = true
				x.describe(target, host, ttl)
			}
			x.described = append(x.described, len(x.reply.Extra))
		}
	}
	if len(x.reply.Answer) == 0 && alias != "" { // a CNAME must stand alone
		x.alias(alias, ttl)
	}
	return exists
}

// hostName is the fully qualified form of a name, or "" if DNS cannot carry it.
func hostName(name string) string {
	if _, ok := dns.IsDomainName(name); !ok {
		return ""
	}
	return dns.Fqdn(name)
}

// targetName is a name that resolves to the host's address.
func (x *exchange) targetName(host *Host, datacenter string) string {
	target, place := host.target(), "."+cmp.Or(datacenter, x.Datacenter)+"."+x.domain
	if !target.IP.IsValid() {
		return hostName(target.Name)
	}
	if *target == host.NodeAddress && isPlain(host.Node) {
		if name := hostName(host.Node + ".node" + place); name != "" {
			return name
		}
	}
	return hex.EncodeToString(target.IP.AsSlice()) + ".addr" + place
}

// isPlain reports whether a name comes back from a resolver as it went out, with nothing escaped.
func isPlain(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`'@;()"\`, r) })
}

// describe adds what a client would ask next about the target of an SRV record.
func (x *exchange) describe(target string, host *Host, ttl time.Duration) {
	if ip := host.target().IP; ip.IsValid() {
		x.reply.Extra = append(x.reply.Extra, addressRecord(target, ip, ttl))
	} else {
		x.reply.Extra = append(x.reply.Extra, x.follow(target)...)
	}
	if x.EnableAdditionalNodeMetaTXT && strings.HasPrefix(target, host.Node+".node.") {
		x.reply.Extra = append(x.reply.Extra, metaRecords(target, host.NodeMeta, ttl)...)
	}
}

func (x *exchange) alias(host string, ttl time.Duration) {
	if x.asks(dns.TypeA) || x.asks(dns.TypeAAAA) || x.asks(dns.TypeCNAME) {
		x.reply.Answer = append(x.reply.Answer, &dns.CNAME{Hdr: header(x.Name, dns.TypeCNAME, ttl), Target: host})
		if x.Qtype != dns.TypeCNAME {
			x.reply.Answer = dns.Dedup(append(x.reply.Answer, x.follow(host)...), nil)
		}
	}
}

func (x *exchange) node(host *Host) {
	for _, ip := range []netip.Addr{host.NodeAddress.IP, host.OtherIP} {
		if x.wants(ip) {
			x.reply.Answer = append(x.reply.Answer, addressRecord(x.Name, ip, x.NodeTTL))
		}
	}
	if alias := hostName(host.NodeAddress.Name); alias != "" && len(x.reply.Answer) == 0 {
		x.alias(alias, x.NodeTTL)
	}
	switch {
	case x.asks(dns.TypeTXT):
		x.reply.Answer = append(x.reply.Answer, metaRecords(x.Name, host.NodeMeta, x.NodeTTL)...)
	case x.EnableAdditionalNodeMetaTXT && len(x.reply.Answer) > 0:
		x.reply.Extra = append(x.reply.Extra, metaRecords(x.Name, host.NodeMeta, x.NodeTTL)...)
	}
}

// attribute quotes the name in a TXT record as RFC 1464 has it.
var attribute = strings.NewReplacer("`", "``", "=", "`=")

// metaRecords gives each pair as key=value, or the value alone if the key starts with rfc1035-.
func metaRecords(owner string, meta model.Labels, ttl time.Duration) (records []dns.RR) {
	const maxString = 255
	for key, text := range meta.All() {
		if !strings.HasPrefix(strings.ToLower(key), "rfc1035-") {
			text = attribute.Replace(key) + "=" + text
		}
		record := &dns.TXT{Hdr: header(owner, dns.TypeTXT, ttl)}
		for part := range slices.Chunk([]byte(text), maxString) {
			record.Txt = append(record.Txt, strings.ReplaceAll(string(part), `\`, `\\`)) // the library reads escapes
		}
		if record.Txt != nil {
			records = append(records, record)
		}
	}
	return records
}

// pointer answers a reverse question, if the catalog has the address.
func (x *exchange) pointer(ip netip.Addr) (known bool) {
	hosts, _ := x.hosts(Lookup{Kind: Address, Name: ip.String()}) // a failure leaves it to the recursors
	if len(hosts) == 0 {
		return false
	}
	subject := hosts[0].Node + ".node."
	if hosts[0].Service != "" {
		subject = hosts[0].Service + ".service."
	}
	if name := hostName(subject + x.Datacenter + "." + x.domain); name != "" && x.asks(dns.TypePTR) {
		x.reply.Answer = []dns.RR{&dns.PTR{Hdr: header(x.Name, dns.TypePTR, 0), Ptr: name}}
	}
	x.reply.Authoritative = true
	return true
}

func (x *exchange) soa() dns.RR {
	return &dns.SOA{
		Hdr: header(x.domain, dns.TypeSOA, time.Duration(x.SOA.MinTTL)*time.Second),
		Ns:  "ns." + x.domain, Mbox: "hostmaster." + x.domain, Serial: uint32(time.Now().Unix()),
		Refresh: uint32(x.SOA.Refresh), Retry: uint32(x.SOA.Retry), Expire: uint32(x.SOA.Expire), Minttl: uint32(x.SOA.MinTTL),
	}
}

// nameServers names up to three of the servers, and adds their addresses to the reply.
func (x *exchange) nameServers() (records []dns.RR) {
	servers, _ := x.hosts(Lookup{Kind: Service, Name: "consul"}) // the zone is there without them
	for server := range shuffled(servers) {
		if ip := server.target().IP; ip.IsValid() && len(records) < 3 {
			target := x.targetName(server, "")
			records = append(records, &dns.NS{Hdr: header(x.domain, dns.TypeNS, x.NodeTTL), Ns: target})
			x.reply.Extra = append(x.reply.Extra, addressRecord(target, ip, x.NodeTTL))
		}
	}
	return records
}

// serviceTTL is the name's own, or else that of the longest pattern ending in * that matches.
func (p *prepared) serviceTTL(name string) time.Duration {
	if ttl, ok := p.serviceTTLs[name]; ok || len(p.serviceTTLs) == 0 {
		return ttl
	}
	for end := len(name); end >= 0; end-- {
		if ttl, ok := p.serviceTTLs[name[:end]+"*"]; ok {
			return ttl
		}
	}
	return 0
}
