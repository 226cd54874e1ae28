package dns

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"
)

// literal is the kind of a name that spells out its own address.
const literal Kind = "addr"

// A name is what the labels before the domain ask for.
type name struct {
	Lookup
	tag string
}

// parseName reads labels in lower case, of the form SUBJECT.KIND[.PLACE]. The subject may
// hold dots, and any of the words, so the kind is the last label that names one.
func parseName(labels string) (n name, ok bool) {
	for end := len(labels); ; {
		dot := strings.LastIndexByte(labels[:end], '.')
		if dot < 0 {
			break
		}
		switch kind := Kind(labels[dot+1 : end]); kind {
		case Service, Connect, Node, Query, literal:
			if n, ok = parseParts(labels[:dot], kind, strings.TrimPrefix(labels[end:], ".")); ok {
				return n, true
			}
		}
		end = dot
	}
	// RFC 2782 has no label for the kind.
	if parts := strings.SplitN(labels, ".", 3); len(parts) > 1 && isUnderscored(parts[0]) && isUnderscored(parts[1]) {
		return parseParts(parts[0]+"."+parts[1], Service, strings.Join(parts[2:], ""))
	}
	return name{}, false
}

func isUnderscored(label string) bool { return strings.HasPrefix(label, "_") }

func parseParts(subject string, kind Kind, place string) (n name, ok bool) {
	n.Kind, n.Name = kind, subject
	dot := strings.LastIndexByte(subject, '.')
	switch {
	case kind == Query && isUnderscored(subject) && strings.HasSuffix(subject, "._tcp"):
		n.Name = subject[1:dot]
	case dot < 0 || kind == Node || kind == Query || kind == literal:
	case isUnderscored(subject) && isUnderscored(subject[dot+1:]): // _service._tag
		n.Name, n.tag = subject[1:dot], subject[dot+2:]
		if n.tag == "tcp" {
			n.tag = ""
		}
	default:
		n.tag, n.Name = subject[:dot], subject[dot+1:]
	}
	return n, n.Name != "" && n.parsePlace(place)
}

// parsePlace reads a datacenter alone, or pairs such as prod.ns.east.dc.
func (n *name) parsePlace(place string) bool {
	if !strings.Contains(place, ".") {
		n.Datacenter = place
		return true
	}
	for pair := range slices.Chunk(strings.Split(place, "."), 2) {
		switch {
		case len(pair) == 1:
			return false
		case pair[1] == "ns":
			n.Namespace = pair[0]
		case pair[1] == "dc":
			n.Datacenter = pair[0]
		case pair[1] != "ap" || pair[0] != "default":
			return false
		}
	}
	return true
}

// parseLiteral reads an address in hexadecimal.
func parseLiteral(digits string) (netip.Addr, bool) {
	b, err := hex.DecodeString(digits)
	ip, ok := netip.AddrFromSlice(b)
	return ip, ok && err == nil
}

// parseReverse reads a whole address under in-addr.arpa or ip6.arpa.
func parseReverse(fqdn string) (netip.Addr, bool) {
	reversed := func(labels, separator string) string {
		parts := strings.Split(labels, ".")
		slices.Reverse(parts)
		return strings.Join(parts, separator)
	}
	if labels, ok := strings.CutSuffix(fqdn, ".in-addr.arpa."); ok {
		ip, err := netip.ParseAddr(reversed(labels, "."))
		return ip, err == nil && ip.Is4()
	}
	if labels, ok := strings.CutSuffix(fqdn, ".ip6.arpa."); ok && len(labels) == 2*32-1 {
		return parseLiteral(reversed(labels, ""))
	}
	return netip.Addr{}, false
}
