package network

import (
	"encoding/binary"
	"net"
	"net/netip"
)

// Allocations take a subnet's addresses by their offsets, the same in both families.
const (
	gatewayOffset = 1
	firstOffset   = 2
)

// capacity is how many allocations an IPv4 subnet has room for.
func capacity(subnet netip.Prefix) uint32 { return 1<<(32-subnet.Bits()) - 1 - firstOffset }

func addressIn(subnet netip.Prefix, offset uint32) netip.Addr {
	bytes := subnet.Masked().Addr().AsSlice()
	low := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)+offset)
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

func gatewayOf(subnet netip.Prefix) netip.Addr { return addressIn(subnet, gatewayOffset) }

// hardwareAddress follows from the IP address, so that no neighbour's memory of an earlier holder is wrong.
func hardwareAddress(ip netip.Addr) net.HardwareAddr {
	return append([]byte{0x02, 0x6d}, ip.AsSlice()...)
}
