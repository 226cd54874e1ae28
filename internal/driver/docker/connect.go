package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/model"
)

// connect puts the container in its group's network, or else in one of the engine's with its ports published.
func (p plan) connect(ctx context.Context) error {
	bindings, err := p.portBindings()
	if err != nil {
		return driver.BadConfig(err)
	}
	if err := p.writeNameFiles(); err != nil {
		return err
	}
	switch sibling, isTask := strings.CutPrefix(p.config.NetworkMode, "task:"); {
	case isTask:
		p.host.NetworkMode = container.NetworkMode("container:" + containerName(sibling, p.task))
	case p.inGroupNetwork():
		return p.joinGroup(ctx)
	case !slices.Contains([]string{"host", "none", "container"}, strings.Split(p.config.NetworkMode, ":")[0]):
		p.host.PortBindings, p.spec.ExposedPorts = bindings, network.PortSet{}
		for port := range bindings {
			p.spec.ExposedPorts[port] = struct{}{}
		}
		return p.resolveNames()
	case p.config.NetworkMode == "host":
		return p.resolveNames()
	}
	return nil
}

// resolveNames takes from the node what the config block leaves unsaid.
func (p plan) resolveNames() error {
	dns, host := p.task.DNS, p.host
	if dns == nil {
		return nil
	}
	if len(host.DNSSearch) == 0 {
		host.DNSSearch = dns.Searches
	}
	if len(host.DNSOptions) == 0 {
		host.DNSOptions = dns.Options
	}
	// A network of the operator's own, such as a macvlan, may have no way to the agent.
	if len(host.DNS) > 0 || dns.Agent && !slices.Contains([]string{"", "default", "bridge", "host"}, p.config.NetworkMode) {
		return nil
	}
	for _, server := range dns.Servers {
		address, err := netip.ParseAddr(server)
		if err != nil {
			return fmt.Errorf("the DNS server %q is not an IP address", server)
		}
		host.DNS = append(host.DNS, address)
	}
	return nil
}

func (p plan) inGroupNetwork() bool { return p.task.Network != nil && p.config.NetworkMode == "" }

func (p plan) joinGroup(ctx context.Context) error {
	if p.spec.NetworkingConfig.EndpointsConfig != nil || p.config.Hostname != "" && p.config.Hostname != p.task.Network.Hostname {
		return driver.BadConfig(errors.New("a task in its group's network has no hostname, address or alias of its own; set hostname in the network block"))
	}
	p.spec.Hostname = ""
	holder, err := p.engine.Inspect(ctx, holderName(p.task.Alloc.ID))
	switch {
	case err != nil && engine.Status(err) != http.StatusNotFound:
		return explain("cannot find the group's network", err)
	case holder.State.Running:
		p.host.NetworkMode = container.NetworkMode("container:" + holder.ID)
	case p.isPodman() && err != nil: // another driver has made it
		p.host.NetworkMode = container.NetworkMode("ns:" + p.task.Network.Namespace)
	default:
		return errors.New("the container that held the group's network has ended, so the allocation has to be replaced")
	}
	return nil
}

// portBindings has the ports of the task's own network block, and those of its group that it names.
func (p plan) portBindings() (network.PortMap, error) {
	bindings := network.PortMap{}
	named := slices.AppendSeq(slices.Clone(p.config.Ports), maps.Keys(p.config.PortMap))
	var found []string
	for port := range p.task.Alloc.BoundPorts() {
		label := port.Request.Label
		if port.Task != nil && port.Task.Name == p.task.Name || port.Task == nil && slices.Contains(named, label) {
			found = append(found, label)
			publish(bindings, port, cmp.Or(p.config.PortMap[label], max(port.Request.To, 0), int(port.Port)))
		}
	}
	for _, label := range p.config.Ports {
		if !slices.Contains(found, label) {
			return nil, fmt.Errorf("ports names %q, which the group's network block does not have", label)
		}
	}
	return bindings, nil
}

func publish(bindings network.PortMap, port model.BoundPort, inside int) {
	ip, _ := netip.ParseAddr(port.IP)
	for _, protocol := range []network.IPProtocol{network.TCP, network.UDP} {
		key, _ := network.PortFrom(uint16(inside), protocol) //nolint:gosec // ports are checked
		bindings[key] = append(bindings[key], network.PortBinding{HostIP: ip, HostPort: strconv.Itoa(int(port.Port))})
	}
}

// writeNameFiles honours extra_hosts and dns_* where the engine cannot: in a shared network, or under a file that the node mounts.
func (p plan) writeNameFiles() error {
	c := p.config
	if len(c.ExtraHosts) > 0 {
		if err := p.amend("/etc/hosts", func(lines []string) []string {
			p.host.ExtraHosts = nil
			for _, entry := range c.ExtraHosts {
				name, address, _ := strings.Cut(entry, ":")
				if address == "host-gateway" {
					address = p.Fingerprint().Attributes.Get("driver." + p.Name + ".bridge_ip")
				}
				lines = append(lines, address+" "+name)
			}
			return lines
		}); err != nil {
			return err
		}
	}
	if len(c.DNSServers)+len(c.DNSSearchDomains)+len(c.DNSOptions) == 0 {
		return nil
	}
	return p.amend("/etc/resolv.conf", func(lines []string) []string {
		p.host.DNS, p.host.DNSSearch, p.host.DNSOptions = nil, nil, nil
		replace := func(keyword, separator string, values []string) {
			if len(values) > 0 {
				lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, keyword) })
				lines = append(lines, keyword+" "+strings.Join(values, separator))
			}
		}
		replace("nameserver", "\nnameserver ", c.DNSServers)
		replace("search", " ", c.DNSSearchDomains)
		replace("options", " ", c.DNSOptions)
		return lines
	})
}

// amend mounts a changed copy of a file of /etc, unless the engine is the one to write that file.
func (p plan) amend(target string, change func(lines []string) []string) error {
	var text []byte
	if i := slices.IndexFunc(p.task.Mounts, func(m driver.Mount) bool { return m.Target == target }); i >= 0 {
		text, _ = os.ReadFile(p.task.Mounts[i].Source) // without it there is only what the task adds
	} else if !p.inGroupNetwork() {
		return nil
	} else if target == "/etc/hosts" {
		text = []byte("127.0.0.1 localhost\n::1 localhost")
	}
	lines := change(strings.Split(strings.TrimSpace(string(text)), "\n"))
	root, err := os.OpenRoot(p.allocDir())
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Join("private", "container."+filepath.Base(target))
	if err := root.WriteFile(p.fromAllocDir(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	source, err := p.source(name, false)
	if err != nil {
		return err
	}
	p.host.Binds = slices.DeleteFunc(p.host.Binds, bindsAt(target))
	return p.bindUnlessTaken(source, target, p.Plugin.Volumes.SELinuxLabel)
}
