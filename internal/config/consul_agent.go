package config

import (
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// ConsulAgent is the consul block: a Consul agent that takes the place of the built-in catalog for jobs.
type ConsulAgent struct {
	// A Consul agent that jobs use in place of the built-in catalog.
	Address string `setting:"address" json:"Addr"`
	// Has to be "default", since there is one Consul.
	Name string `setting:"name"`
	// The ACL token for it.
	Token model.Secret `setting:"token" json:"-"`
	// The user:password for it.
	Auth model.Secret `setting:"auth" json:"-"`
	// How long a call to it may take.
	Timeout time.Duration `setting:"timeout"`

	// Reaches it over HTTPS.
	SSL bool `setting:"ssl,zero" json:"EnableSSL"`
	// Checks its certificate.
	VerifySSL bool `setting:"verify_ssl,zero"`
	// The authorities of that certificate.
	CAFile string `setting:"ca_file"`
	// The certificate that is shown to it.
	CertFile string `setting:"cert_file"`
	// That certificate's key.
	KeyFile string `setting:"key_file"`

	// Lists this agent in Consul.
	AutoAdvertise bool `setting:"auto_advertise,zero"`
	// Has Consul check this agent at its advertised addresses.
	ChecksUseAdvertise bool `setting:"checks_use_advertise,zero"`
	// The tags of this agent's service.
	Tags []string `setting:"tags"`
	// A server finds the others in Consul. It is on for one that has been told of none.
	ServerAutoJoin bool `setting:"server_auto_join,zero"`
	// A node finds its servers in Consul. It is on for one that has been told of none.
	ClientAutoJoin bool `setting:"client_auto_join,zero"`

	// The name of the servers' service.
	ServerServiceName string `setting:"server_service_name"`
	// The name of a server's HTTP check.
	ServerHTTPCheckName string `setting:"server_http_check_name"`
	// The name of a server's RPC check.
	ServerRPCCheckName string `setting:"server_rpc_check_name"`
	// The name of a server's gossip check.
	ServerSerfCheckName string `setting:"server_serf_check_name"`
	// The failures that make a server's check critical.
	ServerFailuresBeforeCritical int `setting:"server_failures_before_critical"`
	// The failures that make it warn.
	ServerFailuresBeforeWarning int `setting:"server_failures_before_warning"`
	// The name of the nodes' service.
	ClientServiceName string `setting:"client_service_name"`
	// The name of a node's HTTP check.
	ClientHTTPCheckName string `setting:"client_http_check_name"`
	// The failures that make a node's check critical.
	ClientFailuresBeforeCritical int `setting:"client_failures_before_critical"`
	// The failures that make it warn.
	ClientFailuresBeforeWarning int `setting:"client_failures_before_warning"`

	// Has to be "default" with `consul.address`.
	Namespace string `setting:"namespace" json:"-"`
	// Refused with `consul.address`, since workloads do not log in to Consul.
	ServiceAuthMethod string `setting:"service_auth_method" json:"-"`
	// Refused with `consul.address`, since workloads do not log in to Consul.
	TaskAuthMethod string `setting:"task_auth_method" json:"-"`
	// Refused with `consul.address`, since workloads do not log in to Consul.
	ServiceIdentity Blocks `setting:"service_identity" json:"-"`
	// Refused with `consul.address`, since workloads do not log in to Consul.
	TaskIdentity Blocks `setting:"task_identity" json:"-"`
}

// The agents' services are not named as Nomad's, or a Consul that lists both clusters would mix them.
func defaultConsulAgent() ConsulAgent {
	return ConsulAgent{
		Name: "default", Timeout: 5 * time.Second, VerifySSL: true, AutoAdvertise: true,
		ServerServiceName: "muster", ClientServiceName: "muster-client",
		ServerHTTPCheckName: "muster server HTTP", ServerRPCCheckName: "muster server RPC", ServerSerfCheckName: "muster server gossip",
		ClientHTTPCheckName: "muster client HTTP",
	}
}

func (f *flags) defineConsulAgent() {
	f.text("consul-address", "consul.address", "put jobs' services in the Consul agent at this `address`, and have templates read it")
	f.text("consul-token", "consul.token", "the ACL `token` for that Consul")
	f.text("consul-auth", "consul.auth", "the `user:password` for that Consul")
	f.toggle("consul-ssl", "consul.ssl", "reach Consul over HTTPS")
	f.toggle("consul-verify-ssl", "consul.verify_ssl", "check Consul's certificate (default true)")
	f.text("consul-ca-file", "consul.ca_file", "trust the authorities in this PEM `file` for Consul")
	f.text("consul-cert-file", "consul.cert_file", "present the certificate in this PEM `file` to Consul")
	f.text("consul-key-file", "consul.key_file", "the PEM `file` with that certificate's key")
	f.toggle("consul-auto-advertise", "consul.auto_advertise", "list this agent in Consul (default true)")
	f.toggle("consul-checks-use-advertise", "consul.checks_use_advertise", "have Consul check this agent at its advertised addresses")
	for _, role := range []string{"server", "client"} {
		flag, path := "consul-"+role+"-", "consul."+role+"_"
		f.toggle(flag+"auto-join", path+"auto_join", "as a "+role+", find the servers in Consul")
		f.text(flag+"service-name", path+"service_name", "the `name` of the "+role+"s' service in Consul")
		f.text(flag+"http-check-name", path+"http_check_name", "the `name` of a "+role+"'s HTTP check")
		f.text(flag+"failures-before-critical", path+"failures_before_critical", "the `number` of failures that make a "+role+"'s check critical")
		f.text(flag+"failures-before-warning", path+"failures_before_warning", "the `number` of failures that make a "+role+"'s check warn")
	}
	f.text("consul-server-rpc-check-name", "consul.server_rpc_check_name", "the `name` of a server's RPC check")
	f.text("consul-server-serf-check-name", "consul.server_serf_check_name", "the `name` of a server's gossip check")
}

const templatesUseToken = "client.template.use_client_consul_token"

// locateConsul settles the address, and with it whether the agent can find its servers there.
func (l *loader) locateConsul() {
	a, c := l.agent, &l.agent.ConsulAgent
	// People export the variable for the commands too, so alone it does not move an agent's services.
	if c.Address = l.expand("consul.address", c.Address); c.Address == "" && len(l.givenForConsul()) > 0 {
		c.Address = os.Getenv("CONSUL_HTTP_ADDR")
	}
	if c.Address == "" {
		return
	}
	// One that has been told where its cluster is must not stray into another while that is down.
	if l.settings["consul.server_auto_join"].at == "" {
		c.ServerAutoJoin = len(a.Server.StartJoin)+len(a.Server.RetryJoin) == 0 && a.Server.BootstrapExpect != 1 && !a.TLS.Auto && !a.joins()
	}
	if l.settings["consul.client_auto_join"].at == "" {
		c.ClientAutoJoin = len(a.Client.Servers) == 0 && !a.Server.Enabled && !a.joins()
	}
}

// givenForConsul lists the block's settings that a file or a flag has.
func (l *loader) givenForConsul() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.settings)), func(path string) bool {
		return !strings.HasPrefix(path, "consul.") || l.settings[path].at == ""
	})
}

// resolveConsulAgent comes after the agent's own listeners are known.
func (l *loader) resolveConsulAgent() {
	c := &l.agent.ConsulAgent
	address, ok := parseConsulAddress(c.Address)
	switch {
	case c.Address == "":
		l.leaveConsul("has no effect without consul.address: jobs use the built-in catalog")
	case !ok:
		l.refuse("consul.address", `must be like "127.0.0.1:8500", "https://127.0.0.1:8501" or "unix:///run/consul.sock", not %q`, c.Address)
	case l.isOwnListener(address):
		l.leaveConsul("has no effect, since consul.address is this agent's own listener: jobs use the built-in catalog")
	default:
		l.checkConsulAgent()
		l.yieldConsulsPorts()
	}
}

func parseConsulAddress(text string) (*url.URL, bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	return address, err == nil && address.User == nil && (isWebURL(address) || address.Scheme == "unix" && address.Host+address.Path != "")
}

// isOwnListener does not count one that a development agent would open unasked.
func (l *loader) isOwnListener(address *url.URL) bool {
	d := &l.agent.Discovery
	if l.settings["discovery.enabled"].at+l.settings["discovery.ports.http"].at == "" {
		return false
	}
	ips := map[string][]string{strconv.Itoa(int(d.Ports.HTTP)): d.BindHTTP, strconv.Itoa(int(d.Ports.HTTPS)): d.BindHTTPS}[address.Port()]
	if address.Scheme == "unix" {
		return slices.Contains(d.BindHTTP, address.String())
	}
	host := address.Hostname()
	if host == "localhost" {
		host = loopback
	}
	return slices.ContainsFunc(ips, func(ip string) bool {
		return ip == host || net.ParseIP(ip).IsUnspecified() && isThisMachine(host)
	})
}

func isThisMachine(host string) bool {
	ip := net.ParseIP(host)
	own, _ := net.InterfaceAddrs() // without them only loopback is known
	return host == hostname() || ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// leaveConsul has jobs use the built-in catalog, and warns of the settings that ask for anything more.
func (l *loader) leaveConsul(why string) {
	for _, path := range append(l.givenForConsul(), templatesUseToken) {
		if s := l.settings[path]; path != "consul.address" && !s.field.IsZero() {
			l.judge(Ignored, path, why, "")
		}
	}
	l.agent.ConsulAgent = ConsulAgent{}
}

func (l *loader) checkConsulAgent() {
	c := &l.agent.ConsulAgent
	for _, path := range []string{"consul.service_identity", "consul.task_identity", "consul.service_auth_method", "consul.task_auth_method"} {
		if l.settings[path].at != "" {
			l.judge(Refused, path, "is not supported, since workloads do not log in to Consul",
				"remove it, give consul.token write access to the jobs' services, and set "+templatesUseToken+" if templates need that token too")
		}
	}
	if c.Name != "default" {
		l.refuse("consul.name", `must be "default", not %q: muster uses one Consul`, c.Name)
	}
	if c.Namespace != "" && c.Namespace != "default" {
		l.refuse("consul.namespace", `must be "default", not %q: Consul's namespaces are not supported`, c.Namespace)
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		l.fail(l.settings["consul.cert_file"].at+l.settings["consul.key_file"].at, "consul.cert_file and consul.key_file go together")
	}
	l.toggleFromEnv("consul.ssl", "CONSUL_HTTP_SSL")
	l.toggleFromEnv("consul.verify_ssl", "CONSUL_HTTP_SSL_VERIFY")
}

func (l *loader) toggleFromEnv(path, variable string) {
	if s, text := l.settings[path], os.Getenv(variable); s.at == "" && text != "" {
		on, err := strconv.ParseBool(text)
		if s.field.SetBool(on); err != nil {
			l.fail("", "%s must be true or false, not %q", variable, text)
		}
	}
}

// yieldConsulsPorts closes the listeners that are on Consul's ports only by default. Whichever started first would get them.
func (l *loader) yieldConsulsPorts() {
	d := &l.agent.Discovery
	yield := func(path string, ips *[]string) {
		if l.settings[path].at != "" {
			return
		}
		if at := l.settings["discovery.enabled"].at; at != "" && len(*ips) > 0 {
			l.warn(at, "%s is closed, since its default belongs to the Consul at consul.address: name a port to open it", path)
		}
		*ips = nil
	}
	yield("discovery.ports.http", &d.BindHTTP)
	yield("discovery.ports.dns", &d.BindDNS)
}
