package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-sockaddr"
	"github.com/hashicorp/go-sockaddr/template"
)

const (
	loopback        = "127.0.0.1"
	defaultRPCPort  = 4647
	defaultSerfPort = 4648
	maxPort         = 65535
)

// resolveListeners settles where each listener binds and what it advertises.
func (l *loader) resolveListeners() {
	a := l.agent
	// Each setting is resolved once, so that a fault in bind_addr is reported once.
	bound, lacks := map[string]string{}, map[string][]string{}
	for _, listener := range []struct {
		name            string
		port            int
		bind, advertise *string
	}{
		{"http", a.Ports.HTTP, &a.Addresses.HTTP, &a.Advertise.HTTP},
		{"rpc", a.Ports.RPC, &a.Addresses.RPC, &a.Advertise.RPC},
		{"serf", a.Ports.Serf, &a.Addresses.Serf, &a.Advertise.Serf},
	} {
		if listener.port > maxPort {
			l.refuse("ports."+listener.name, "must be at most %d, not %d", maxPort, listener.port)
		}
		path := "addresses." + listener.name
		if *listener.bind == "" {
			path = "bind_addr"
		}
		if _, done := bound[path]; !done {
			bound[path] = l.bindAddress(path)
		}
		*listener.bind = bound[path]
		if ip, err := netip.ParseAddr(bound[path]); err == nil && !ip.IsLoopback() {
			switch lack := a.exposure(listener.name); {
			case lack == "":
			case listener.name == "http" && path == "bind_addr" && a.TLS.Auto:
				*listener.bind = loopback // it was not asked for by name, and agents do not need it
			default:
				lacks[path] = append(lacks[path], lack)
			}
		}
		*listener.advertise = l.advertiseAddress("advertise."+listener.name, *listener.bind)
	}
	for _, path := range slices.Sorted(maps.Keys(lacks)) {
		l.exposes(path, "is "+bound[path]+", and whoever reaches that from another machine could run anything", strings.Join(lacks[path], "; "))
	}
	a.BindAddr = cmp.Or(bound["bind_addr"], a.BindAddr)
}

// exposes refuses an address that other machines could reach without what would secure it.
func (l *loader) exposes(path, problem, lack string) {
	l.judge(Refused, path, problem, "either secure it, with "+lack+"; or set insecure = true (or pass -insecure) on a network that you trust")
}

// bindAddress returns the IP address that a setting names, or "" if it is at fault.
func (l *loader) bindAddress(path string) string {
	text := l.expand(path, l.settings[path].field.String())
	if text == "" {
		return ""
	}
	if all := strings.Fields(text); len(all) > 1 && path == "addresses.http" {
		text = all[0]
		for _, more := range all[1:] {
			l.addHTTPAddress(l.parseBindAddress(path, more))
		}
		first := l.parseBindAddress(path, text)
		l.agent.MoreHTTP = slices.DeleteFunc(l.agent.MoreHTTP, func(ip string) bool { return ip == first })
	}
	return l.parseBindAddress(path, text)
}

func (l *loader) addHTTPAddress(ip string) {
	a := l.agent
	if ip == "" || slices.Contains(a.MoreHTTP, ip) {
		return
	}
	if lack := a.exposure("http"); lack != "" && !net.ParseIP(ip).IsLoopback() {
		l.exposes("addresses.http", "has "+ip+", and whoever reaches that from another machine could run anything", lack)
	}
	a.MoreHTTP = append(a.MoreHTTP, ip)
}

func (l *loader) parseBindAddress(path, text string) string {
	if text == "localhost" {
		text = loopback
	}
	ip, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		l.refuse(path, "must be one IP address without a port, not %q", text)
		return ""
	}
	return ip.String()
}

func (l *loader) advertiseAddress(path, bind string) string {
	text := l.expand(path, l.settings[path].field.String())
	if text == "" {
		if !net.ParseIP(bind).IsUnspecified() {
			return bind
		}
		if ip, err := sockaddr.GetPrivateIP(); err == nil && ip != "" {
			return ip
		}
		l.warn("", "%s is not set and the machine has no private address, so %s is advertised", path, loopback)
		return loopback
	}
	host, port, err := splitAddress(text)
	if err != nil {
		l.refuse(path, "has %q, which %v", text, err)
	}
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}

// resolveAddresses completes a list of servers with a default port, and sorts it.
func (l *loader) resolveAddresses(path string, texts []string, defaultPort int) (servers []string) {
	for _, text := range texts {
		if text = l.expand(path, text); text == "" {
			continue
		}
		if strings.Contains(text, "provider=") { // not quoted, since it may hold a cloud's credentials
			l.judge(Refused, path, "asks for discovery through a cloud provider, which is not supported", "list the addresses, or a DNS name for them")
			continue
		}
		server, err := CompleteAddress(text, defaultPort)
		if err != nil {
			l.refuse(path, "has %q, which %v", text, err)
		}
		servers = append(servers, server)
	}
	slices.Sort(servers)
	return slices.Compact(servers)
}

// ServerAddress completes a server's RPC address with the default port.
func ServerAddress(text string) (string, error) { return CompleteAddress(text, defaultRPCPort) }

// CompleteAddress gives an address a port, if it has none.
func CompleteAddress(text string, defaultPort int) (string, error) {
	host, port, err := splitAddress(text)
	return net.JoinHostPort(host, cmp.Or(port, strconv.Itoa(defaultPort))), err
}

// splitAddress reads an address that others can connect to. Its port is optional.
func splitAddress(text string) (host, port string, err error) {
	if host, port, err = net.SplitHostPort(text); err != nil {
		host, port = strings.Trim(text, "[]"), ""
	} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", "", errors.New("is not a host or host:port")
	}
	if ip, err := netip.ParseAddr(host); ip.IsUnspecified() {
		return "", "", errors.New("names no machine")
	} else if err != nil && (host == "" || strings.ContainsAny(host, " \t\n/:,=")) {
		return "", "", errors.New("is not a host or host:port")
	}
	return host, port, nil
}

// expand runs the go-sockaddr template in a setting's text, if it has one. It returns "" if that fails.
func (l *loader) expand(path, text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	result, err := template.Parse(text)
	if err != nil {
		l.refuse(path, "has a template that failed: %v", err)
	} else if result = strings.TrimSpace(result); result == "" {
		l.refuse(path, "has the template %s, which finds nothing on this machine", text)
	}
	return result
}
