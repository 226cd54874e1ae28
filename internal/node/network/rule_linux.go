package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A rule is a row of matches and then an action, or a part of one. Each match loads register 1 and compares it.
type rule = []expr.Any

func all(parts ...rule) rule { return slices.Concat(parts...) }

var (
	accept     = rule{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop       = rule{&expr.Verdict{Kind: expr.VerdictDrop}}
	masquerade = rule{&expr.Masq{}}

	toThisMachine = toKind(unix.RTN_LOCAL)
	toOneHost     = toKind(unix.RTN_UNICAST)
	redirected    = rule{&expr.Ct{Register: 1, Key: expr.CtKeySTATUS}, masked(word(destinationChanged)), equals(word(destinationChanged))}
)

// destinationChanged is the kernel's IPS_DST_NAT.
const destinationChanged = 1 << 5

func word(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

func equals(value []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func masked(mask []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))}
}

func toKind(kind uint32) rule {
	return rule{&expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true}, equals(word(kind))}
}

// arrivesBy takes an interface's name, which may end in *.
func arrivesBy(name string) rule {
	prefix, open := strings.CutSuffix(name, "*")
	if !open {
		prefix += "\x00"
	}
	return rule{&expr.Meta{Register: 1, Key: expr.MetaKeyIIFNAME}, equals([]byte(prefix))}
}

func familyOf(ip netip.Addr) byte {
	if ip.Is4() {
		return unix.NFPROTO_IPV4
	}
	return unix.NFPROTO_IPV6
}

func family(ip netip.Addr) rule {
	return rule{&expr.Meta{Register: 1, Key: expr.MetaKeyNFPROTO}, equals([]byte{familyOf(ip)})}
}

func only(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip, ip.BitLen()) }

func from(prefix netip.Prefix) rule { return addressAt(12, 8, prefix) }

func to(prefix netip.Prefix) rule { return addressAt(16, 24, prefix) }

// addressAt matches the address at an offset in the header of IPv4, or at another in that of IPv6.
func addressAt(offset, offset6 uint32, prefix netip.Prefix) rule {
	ip := prefix.Masked().Addr()
	if ip.Is6() {
		offset = offset6
	}
	return append(family(ip), &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(ip.BitLen() / 8)},
		masked(net.CIDRMask(prefix.Bits(), ip.BitLen())), equals(ip.AsSlice()))
}

func toPort(protocol byte, port uint16) rule {
	return rule{
		&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO}, equals([]byte{protocol}),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}, equals(binary.BigEndian.AppendUint16(nil, port)),
	}
}

func jump(chain *nftables.Chain) rule {
	return rule{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain.Name}}
}

func sendTo(target netip.AddrPort) rule {
	return rule{
		&expr.Immediate{Register: 1, Data: target.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: binary.BigEndian.AppendUint16(nil, target.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(familyOf(target.Addr())), RegAddrMin: 1, RegProtoMin: 2},
	}
}
