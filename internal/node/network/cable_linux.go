package network

import (
	"errors"
	"fmt"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/netns"
)

// cablePrefix begins the name of the host's end of a veth pair, and the allocation's IPv4 address in hex ends it.
// Since no two interfaces can have one name, the kernel is the only record of which addresses are taken.
const cablePrefix = "vethm"

// attach joins an allocation's namespace to the bridge, and maps its ports.
func (b *bridge) attach(l *lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.route(); err != nil {
		return err
	}
	offset, err := b.layCable(l)
	if err != nil {
		return err
	}
	if err := netns.Do(l.Network.Namespace, func() error { return b.configureInside(offset) }); err != nil {
		return err
	}
	l.Status = model.NetworkStatus{InterfaceName: device, Address: addressIn(b.config.Subnet, offset).String()}
	if b.config.Subnet6.IsValid() {
		l.Status.AddressIPv6 = addressIn(b.config.Subnet6, offset).String()
	}
	return b.mapPorts(l)
}

// layCable takes the next free address by making the veth pair that is named for it.
func (b *bridge) layCable(l *lease) (offset uint32, _ error) {
	namespace, err := os.Open(l.Network.Namespace)
	if err != nil {
		return 0, err
	}
	defer namespace.Close()
	// One that a crash left half made is not on the bridge, or has no alias. It goes with its other end.
	if err := netns.Do(l.Network.Namespace, func() error { return removeLink(device) }); err != nil {
		return 0, err
	}
	room := capacity(b.config.Subnet)
	for range room {
		offset, b.last = firstOffset+b.last, (b.last+1)%room
		ip := addressIn(b.config.Subnet, offset)
		cable := &netlink.Veth{
			LinkAttrs: netlink.NewLinkAttrs(), PeerTxQLen: -1,
			PeerName: device, PeerHardwareAddr: hardwareAddress(ip), PeerNamespace: netlink.NsFd(namespace.Fd()),
		}
		cable.Name, cable.MasterIndex = fmt.Sprintf("%s%x", cablePrefix, ip.AsSlice()), b.index
		if err := netlink.LinkAdd(cable); errors.Is(err, unix.EEXIST) {
			continue
		} else if err != nil {
			return 0, fmt.Errorf("cannot make a veth pair: %w", err)
		}
		b.cables[l.Alloc] = cable.Name
		return offset, errors.Join(netlink.LinkSetAlias(cable, l.Alloc.String()), netlink.LinkSetHairpin(cable, b.config.Hairpin), netlink.LinkSetUp(cable))
	}
	return 0, fmt.Errorf("all %d addresses of %s are taken; set a larger bridge_network_subnet", room, b.config.Subnet)
}

func (b *bridge) configureInside(offset uint32) error {
	link, err := netlink.LinkByName(device)
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	for _, subnet := range b.subnets {
		if err == nil && subnet.Addr().Is6() { // an engine may have turned it off
			err = os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("0"), 0)
		}
		if err == nil {
			err = netlink.AddrAdd(link, interfaceAddress(subnet, offset))
		}
		if err == nil {
			err = netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: gatewayOf(subnet).AsSlice()})
		}
	}
	return err
}

func raiseLoopback() error {
	link, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

func (b *bridge) mapPorts(l *lease) error {
	if b.members[l.Alloc] = l; b.mapped[l.Alloc] || len(l.Ports) == 0 {
		return nil
	}
	b.mapped[l.Alloc] = true
	return b.firewall.mapPorts(l)
}

// restore maps an allocation's ports again, if the machine's rules were flushed while no agent ran.
func (b *bridge) restore(l *lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.route(); err != nil {
		return err
	}
	return b.mapPorts(l)
}

func (b *bridge) detach(alloc model.ID) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(); err != nil {
		return err
	}
	return b.remove(alloc)
}

// remove frees the address only once no port leads to it.
func (b *bridge) remove(alloc model.ID) error {
	if delete(b.members, alloc); b.mapped[alloc] {
		if err := b.firewall.unmapPorts(alloc); err != nil {
			return err
		}
		delete(b.mapped, alloc)
	}
	// Its name may be another's by now, if its namespace has ended.
	if link, err := netlink.LinkByName(b.cables[alloc]); err == nil && link.Attrs().Alias == alloc.String() {
		if err := removeLink(link.Attrs().Name); err != nil {
			return err
		}
	}
	delete(b.cables, alloc)
	return nil
}

func removeLink(name string) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = netlink.LinkDel(link)
	}
	if errors.As(err, new(netlink.LinkNotFoundError)) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}
