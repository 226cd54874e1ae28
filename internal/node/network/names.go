package network

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/taskenv"
)

const (
	resolvConf = "/etc/resolv.conf"
	// behindStub has the servers that systemd-resolved asks, when resolvConf names only its address on loopback.
	behindStub = "/run/systemd/resolve/resolv.conf"
)

// Names is the task hook that says how a task resolves names, if it has an /etc of its own.
func (m *Manager) Names(_ context.Context, s *runner.Scope) error {
	task, own := s.Task(), runner.Shared[*lease](s)
	if !s.Isolated() {
		return nil
	}
	env, err := s.Env()
	if err != nil {
		return err
	}
	asked := s.Alloc().TaskGroup().Network().DNS
	for _, network := range task.Resources.Networks {
		if network.DNS != nil {
			asked = network.DNS
		}
	}
	dns, err := m.dnsFor(own, asked, env)
	if err != nil || dns == nil {
		return err
	}
	_, container := m.host.Drivers[task.Driver].(driver.NetworkOwner)
	if container && own == nil {
		s.Shape(func(task *driver.Task) { task.DNS = dns })
		return nil
	}
	if err := show(s, "resolv.conf", formatResolvConf(*dns)); err != nil || own == nil {
		return err
	}
	names := own.Network.Hostname
	if machine, err := os.Hostname(); err == nil && !container { // programs expect the name that they have to resolve
		names += " " + machine
	}
	return show(s, "hosts", own.hosts(names))
}

// show gives the task a file in /etc. Its source is where no task can swap it for a symlink.
func show(s *runner.Scope, name, text string) error {
	source := "." + s.Task().Name + "." + name
	if err := s.Dir.Write(source, []byte(text), 0o644, nil); err != nil {
		return fmt.Errorf("cannot write the task's /etc/%s: %w", name, err)
	}
	s.Shape(func(task *driver.Task) {
		task.Mounts = append(task.Mounts, driver.Mount{Source: s.Dir.Path(source), Target: "/etc/" + name})
	})
	return nil
}

// answers has the agent serve DNS on the bridge, and reports whether it does.
func (m *Manager) answers() bool {
	return m.config.ServeDNS != nil && m.available() && m.bridge.answers()
}

// dnsFor returns nil where the host's own settings will do.
func (m *Manager) dnsFor(own *lease, asked *api.DNSConfig, env *taskenv.Env) (*driver.DNS, error) {
	dns := readResolvConf(resolvConf)
	if own != nil {
		dns.Servers = reachableServers()
	}
	switch {
	case asked != nil && len(asked.Servers) > 0:
	case own != nil && len(own.DNS.Servers) > 0:
		dns = own.DNS
	case own != nil && own.Mode != model.BridgeMode:
	case m.answers():
		// It stands alone, since musl asks all servers at once and would take another's "no such name".
		dns.Servers, dns.Agent = []string{gatewayOf(m.config.Subnet).String()}, true
	case own == nil && asked == nil:
		return nil, nil
	}
	if asked == nil {
		return &dns, nil
	}
	for field, texts := range map[*[]string][]string{&dns.Servers: asked.Servers, &dns.Searches: asked.Searches, &dns.Options: asked.Options} {
		if len(texts) > 0 {
			*field = nil
		}
		for _, text := range texts {
			*field = append(*field, strings.Fields(env.Text(text))...)
		}
	}
	for _, server := range dns.Servers {
		if _, err := netip.ParseAddr(server); err != nil {
			return nil, fmt.Errorf("the DNS server %.100q is not an IP address", server)
		}
	}
	return &dns, nil
}

// HostServers are the machine's name servers as they are now.
func HostServers() []string { return readResolvConf(resolvConf).Servers }

// reachableServers are those of the machine that answer in another namespace.
func reachableServers() (servers []string) {
	for _, file := range []string{resolvConf, behindStub} {
		servers = slices.DeleteFunc(readResolvConf(file).Servers, func(server string) bool {
			ip := netip.MustParseAddr(server)
			return ip.IsLoopback() || ip.IsLinkLocalUnicast() && ip.Is6()
		})
		if len(servers) > 0 {
			break
		}
	}
	return servers
}

func readResolvConf(file string) (dns driver.DNS) {
	text, _ := os.ReadFile(file) // a machine need not have one
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			if _, err := netip.ParseAddr(words[1]); err == nil {
				dns.Servers = append(dns.Servers, words[1])
			}
		case "search", "domain":
			dns.Searches = words[1:]
		case "options":
			dns.Options = append(dns.Options, words[1:]...)
		}
	}
	return dns
}

func formatResolvConf(dns driver.DNS) (text string) {
	for _, server := range dns.Servers {
		text += "nameserver " + server + "\n"
	}
	if len(dns.Searches) > 0 {
		text += "search " + strings.Join(dns.Searches, " ") + "\n"
	}
	if len(dns.Options) > 0 {
		text += "options " + strings.Join(dns.Options, " ") + "\n"
	}
	return text
}

func (l *lease) hosts(names string) string {
	text := []byte("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n")
	addresses := slices.DeleteFunc([]string{l.Status.Address, l.Status.AddressIPv6}, func(ip string) bool { return ip == "" })
	if len(addresses) == 0 {
		addresses = []string{"127.0.1.1"}
	}
	for _, ip := range addresses {
		text = append(text, ip+" "+names+"\n"...)
	}
	return string(text)
}
