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
)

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
