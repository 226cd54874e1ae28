package network

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/userdata"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
)

const dnsPort = 53

var (
	loopback4, loopback6 = netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")
	protocols            = []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP}
	// engineBridges are the interfaces from which containers come.
	engineBridges = []string{"docker*", "br-*", "podman*", "cni-podman*"}
)

// A firewall is the bridge's table in nftables.
type firewall struct {
	bridge     string
	subnets    []netip.Prefix
	table      *nftables.Table
	ports, dns *nftables.Chain
}

func newFirewall(bridge string, subnets []netip.Prefix) firewall {
	table := &nftables.Table{Name: "muster-" + bridge, Family: nftables.TableFamilyINet}
	return firewall{bridge, subnets, table, &nftables.Chain{Table: table, Name: "ports"}, &nftables.Chain{Table: table, Name: "dns"}}
}

// install writes the fixed rules in one transaction, and keeps the ports that are mapped.
func (f firewall) install() error {
	var c nftables.Conn
	c.AddTable(f.table)
	c.AddChain(f.ports)
	c.AddChain(f.dns)
	base := func(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority *nftables.ChainPriority, rules ...rule) {
		setRules(&c, c.AddChain(&nftables.Chain{Table: f.table, Name: name, Type: kind, Hooknum: hook, Priority: priority}), rules)
	}

	// No task reaches the host's loopback or passes for it, and no other machine reaches the gateway and its DNS.
	gateway := only(gatewayOf(f.subnets[0]))
	guard := []rule{all(arrivesBy(f.bridge), to(loopback4), drop), all(arrivesBy(f.bridge), from(loopback4), drop)}
	for _, local := range append([]string{"lo", f.bridge}, engineBridges...) {
		guard = append(guard, all(to(gateway), arrivesBy(local), accept))
	}
	base("guard", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw, append(guard, all(to(gateway), drop))...)

	// A packet for loopback that arrives from elsewhere is forged, and one from ::1 can never be routed.
	translate := []rule{all(to(gateway), jump(f.dns)), all(to(loopback6), accept), all(toThisMachine, jump(f.ports))}
	base("prerouting", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest,
		append([]rule{all(to(loopback4), accept)}, translate...)...)
	base("output", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest, translate...)

	// An answer must come back through the host if the host changed where its question went.
	disguise := []rule{all(from(loopback4), to(f.subnets[0]), masquerade)}
	for _, subnet := range f.subnets {
		disguise = append(disguise, all(from(subnet), redirected, masquerade), all(from(subnet), to(subnet), accept), all(from(subnet), toOneHost, masquerade))
	}
	base("postrouting", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource, disguise...)
	if err := c.Flush(); err != nil {
		return fmt.Errorf("cannot write the bridge's rules to nftables: %w", err)
	}
	return nil
}

func setRules(c *nftables.Conn, chain *nftables.Chain, rules []rule) {
	c.FlushChain(chain)
	for _, r := range rules {
		c.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: r})
	}
}

func (f firewall) uninstall() error {
	var c nftables.Conn
	c.DelTable(f.table)
	return errors.Join(c.Flush(), f.dismiss())
}

// sendDNS says where the questions to the gateway go.
func (f firewall) sendDNS(server netip.AddrPort) error {
	var c nftables.Conn
	var rules []rule
	for _, protocol := range protocols {
		rules = append(rules, all(family(server.Addr()), toPort(protocol, dnsPort), sendTo(server)))
	}
	setRules(&c, f.dns, rules)
	if err := c.Flush(); err != nil {
		return err
	}
	forgetFlows(dnsPort, gatewayOf(f.subnets[0]))
	return nil
}

// mapPorts puts an allocation's rules ahead of any that an earlier holder of its ports has yet to give up.
func (f firewall) mapPorts(l *lease) error {
	var c nftables.Conn
	for _, port := range l.Ports {
		for _, text := range []string{l.Status.Address, l.Status.AddressIPv6} {
			inside, err := netip.ParseAddr(text)
			outside := family(inside)
			if err != nil || port.IP.IsValid() && port.IP.Is4() != inside.Is4() {
				continue
			} else if port.IP.IsValid() {
				outside = to(only(port.IP))
			}
			for _, protocol := range protocols {
				c.InsertRule(&nftables.Rule{
					Table: f.table, Chain: f.ports, UserData: userdata.AppendString(nil, userdata.TypeComment, l.Alloc.String()),
					Exprs: all(outside, toPort(protocol, port.Outside), sendTo(netip.AddrPortFrom(inside, port.Inside))),
				})
			}
		}
		if err := c.Flush(); err != nil { // the answers to many more would overflow the socket
			return fmt.Errorf("cannot map port %d: %w", port.Outside, err)
		}
		if port.Static {
			forgetFlows(port.Outside, port.IP)
		}
	}
	return nil
}

// forgetFlows has the kernel decide anew where UDP to a port goes. A steady sender would otherwise keep its old way for ever.
func forgetFlows(port uint16, ip netip.Addr) {
	var filter netlink.ConntrackFilter
	_, _ = filter.AddProtocol(unix.IPPROTO_UDP), filter.AddPort(netlink.ConntrackOrigDstPort, port) // these fail only if repeated
	if ip.IsValid() {
		_ = filter.AddIP(netlink.ConntrackOrigDstIP, ip.AsSlice())
	}
	for _, family := range []netlink.InetFamily{unix.AF_INET, unix.AF_INET6} {
		_, _ = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, &filter) // or the flows end when they fall silent
	}
}

// mappings returns the rules of the ports by their allocations.
func (f firewall) mappings(c *nftables.Conn) (map[model.ID][]*nftables.Rule, error) {
	rules, err := c.GetRules(f.table, f.ports)
	byAlloc := map[model.ID][]*nftables.Rule{}
	for _, r := range rules {
		comment, _ := userdata.GetString(r.UserData, userdata.TypeComment)
		if alloc, err := model.ParseID(comment); err == nil {
			byAlloc[alloc] = append(byAlloc[alloc], r)
		}
	}
	return byAlloc, err
}

func (f firewall) mapped() (map[model.ID]bool, error) {
	byAlloc, err := f.mappings(new(nftables.Conn))
	mapped := map[model.ID]bool{}
	for alloc := range byAlloc {
		mapped[alloc] = true
	}
	return mapped, err
}

func (f firewall) unmapPorts(alloc model.ID) error {
	const batch = 64 // whose answers fit in the socket
	var c nftables.Conn
	byAlloc, err := f.mappings(&c)
	for rules := range slices.Chunk(byAlloc[alloc], batch) {
		for _, r := range rules {
			err = errors.Join(err, c.DelRule(r))
		}
		err = errors.Join(err, c.Flush())
	}
	return err
}
