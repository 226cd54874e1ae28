package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/netns"
)

// cablePrefix begins the name of the host's end of a veth pair, and the allocation's IPv4 address in hex ends it.
// Since no two interfaces can have one name, the kernel is the only record of which addresses are taken.
const cablePrefix = "vethm"

// A bridge is the node's own network. It is made when it is first needed.
type bridge struct {
	config   Config
	host     Host
	subnets  []netip.Prefix // IPv4 first
	firewall firewall
	// answers has the agent serve DNS on the gateway's address, and reports whether it does.
	answers func() bool

	watching sync.WaitGroup

	mu      sync.Mutex
	claim   io.Closer // nil until it is open
	watch   io.Closer
	dns     netip.AddrPort // where the agent answers
	index   int
	routes  bool
	last    uint32              // addresses are taken in turn, so that one rests as long as it can
	cables  map[model.ID]string // the name of each allocation's
	members map[model.ID]*lease // whose ports are to be mapped
	mapped  map[model.ID]bool   // whose ports have rules
}

func newBridge(config Config, host Host) *bridge {
	b := &bridge{config: config, host: host, subnets: []netip.Prefix{config.Subnet}, cables: map[model.ID]string{}, members: map[model.ID]*lease{}}
	if config.Subnet6.IsValid() {
		b.subnets = append(b.subnets, config.Subnet6)
	}
	b.firewall = newFirewall(config.Bridge, b.subnets)
	b.answers = sync.OnceValue(func() bool {
		err := b.serveDNS()
		if err != nil {
			host.Logger.Warn("tasks get the host's name servers, since the agent cannot answer on the bridge", "error", err)
		}
		return err == nil
	})
	return b
}

// open makes the bridge or finds it. The caller has the lock.
func (b *bridge) open() (err error) {
	if b.claim != nil {
		return nil
	}
	// An abstract socket belongs to the network namespace, as the bridge does, and ends with its process.
	claim, err := net.ListenPacket("unixgram", "@muster/bridge/"+b.config.Bridge)
	if err != nil {
		return fmt.Errorf("another agent has the bridge %q; give each its own bridge_network_name and bridge_network_subnet", b.config.Bridge)
	}
	watch, run, err := watchTables(b.mend)
	if err != nil {
		return errors.Join(err, claim.Close())
	}
	if err = b.makeDevice(); err == nil {
		err = b.writeRules()
	}
	if err != nil {
		return errors.Join(err, claim.Close(), watch.Close())
	}
	b.claim, b.watch = claim, watch
	b.watching.Go(run)
	return nil
}

func (b *bridge) makeDevice() error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.HardwareAddr = b.config.Bridge, hardwareAddress(gatewayOf(b.config.Subnet))
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes}); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("cannot make the bridge %q: %w", b.config.Bridge, err)
	}
	link, err := netlink.LinkByName(b.config.Bridge)
	if err != nil {
		return err
	}
	if link.Type() != "bridge" {
		return fmt.Errorf("the interface %q is not a bridge; set another bridge_network_name", b.config.Bridge)
	}
	b.index = link.Attrs().Index
	for _, subnet := range b.subnets {
		if err := netlink.AddrReplace(link, interfaceAddress(subnet, gatewayOffset)); err != nil {
			return fmt.Errorf("cannot give the bridge its address in %s: %w", subnet, err)
		}
	}
	return netlink.LinkSetUp(link)
}

func interfaceAddress(subnet netip.Prefix, offset uint32) *netlink.Addr {
	ip := addressIn(subnet, offset)
	// Looking for a duplicate would keep an IPv6 address from use for a second.
	return &netlink.Addr{IPNet: &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(subnet.Bits(), ip.BitLen())}, Flags: unix.IFA_F_NODAD}
}

// takeStock learns what earlier agents left, and removes what is of no allocation here, as after a killed `agent -dev`.
func (b *bridge) takeStock() (err error) {
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return err
	}
	if b.mapped, err = b.firewall.mapped(); err != nil {
		return err
	}
	strays := map[model.ID]bool{}
	for _, link := range links {
		cable := link.Attrs()
		if alloc, err := model.ParseID(cable.Alias); err == nil && cable.MasterIndex == b.index && strings.HasPrefix(cable.Name, cablePrefix) {
			b.cables[alloc], strays[alloc] = cable.Name, !b.host.Holds(alloc)
		}
	}
	for alloc := range b.mapped {
		strays[alloc] = !b.host.Holds(alloc)
	}
	for alloc, stray := range strays {
		if stray {
			err = errors.Join(err, b.remove(alloc), removeDir(alloc))
		}
	}
	return err
}

// route has the machine pass on the bridge's packets. It is not done for DNS alone.
func (b *bridge) route() error {
	if err := b.open(); err != nil || b.routes {
		return err
	}
	// The second lets the host's loopback reach mapped ports. The firewall closes the way back that it opens.
	settings := []string{"ipv4/ip_forward", "ipv4/conf/" + b.config.Bridge + "/route_localnet"}
	if b.config.Subnet6.IsValid() {
		settings = append(settings, "ipv6/conf/all/forwarding")
	}
	for _, setting := range settings {
		if now, _ := os.ReadFile("/proc/sys/net/" + setting); string(now) == "1\n" {
			continue // where it could not be written, that is enough
		}
		if err := os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0); err != nil {
			return err
		}
	}
	b.routes = true
	return nil
}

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

// serveDNS listens on a free port, to which the firewall leads port 53, since a job may want that for itself.
func (b *bridge) serveDNS() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(); err != nil {
		return err
	}
	gateway := gatewayOf(b.config.Subnet)
	port, err := b.config.ServeDNS(gateway)
	if err != nil {
		return err
	}
	b.dns = netip.AddrPortFrom(gateway, port)
	return b.firewall.sendDNS(b.dns)
}

// close removes the bridge, or else leaves its tasks one of the host's name servers until the next agent comes.
func (b *bridge) close(inUse bool) error {
	defer b.watching.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.claim == nil {
		return nil
	}
	defer b.claim.Close()
	b.claim, _ = nil, b.watch.Close()
	if inUse {
		for _, server := range reachableServers() {
			if ip := netip.MustParseAddr(server); ip.Is4() && b.config.ServeDNS != nil {
				return b.firewall.sendDNS(netip.AddrPortFrom(ip, dnsPort))
			}
		}
		return nil
	}
	links, err := netlink.LinkList()
	for _, link := range links {
		if link.Attrs().MasterIndex == b.index {
			return nil // somebody else's, which needs the firewall's guard as long as the bridge lasts
		}
	}
	if err == nil {
		err = removeLink(b.config.Bridge)
	}
	if err != nil {
		return err
	}
	return b.firewall.uninstall()
}
