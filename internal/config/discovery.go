package config

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// Discovery configures the Consul face. Its settings have Consul's names: at the top
// of a Consul agent's files, and in the discovery block of any other's.
type Discovery struct {
	// Enabled opens the listeners. The routes exist inside the agent either way.
	Enabled    bool               `setting:"enabled,zero"`
	ClientAddr string             `setting:"client_addr"`
	Addresses  DiscoveryAddresses `setting:"addresses"`
	Ports      DiscoveryPorts     `setting:"ports"`

	PrimaryDatacenter string            `setting:"primary_datacenter|acl_datacenter"`
	NodeMeta          map[string]string `setting:"node_meta"`
	TaggedAddresses   map[string]string `setting:"tagged_addresses"`
	ResponseHeaders   map[string]string `setting:"http_config.response_headers"`
	BlockEndpoints    []string          `setting:"http_config.block_endpoints"`
	// AllowWriteHTTPFrom holds the networks, in CIDR form, that may do more than read. None means all.
	AllowWriteHTTPFrom []string `setting:"http_config.allow_write_http_from"`

	Services      Blocks `setting:"services|service" json:"-"`
	Checks        Blocks `setting:"checks|check" json:"-"`
	Watches       Blocks `setting:"watches" json:"-"`
	ConfigEntries Blocks `setting:"config_entries.bootstrap" json:"-"`

	EnableScriptChecks      bool          `setting:"enable_script_checks,zero"`
	EnableLocalScriptChecks bool          `setting:"enable_local_script_checks,zero"`
	CheckOutputMaxSize      int           `setting:"check_output_max_size"`
	CheckUpdateInterval     time.Duration `setting:"check_update_interval,zero"`
	SidecarMinPort          int           `setting:"ports.sidecar_min_port,zero"`
	SidecarMaxPort          int           `setting:"ports.sidecar_max_port,zero"`

	Domain    string   `setting:"domain"`
	AltDomain string   `setting:"alt_domain"`
	Recursors []string `setting:"recursors"`
	DNS       DNS      `setting:"dns_config"`

	SessionTTLMin  time.Duration `setting:"session_ttl_min"`
	KVMaxValueSize int           `setting:"limits.kv_max_value_size"`
	TxnMaxReqLen   int           `setting:"limits.txn_max_req_len"`

	ACL     DiscoveryACL `setting:"acl"`
	Connect Connect      `setting:"connect"`
	// DefaultIntentionPolicy decides where no intention does. Unless it is set, it follows the ACLs.
	DefaultIntentionPolicy string `setting:"default_intention_policy"`

	// What the settings above come to: the IP addresses of each listener, none if it is off.
	BindHTTP, BindHTTPS, BindDNS []string
	HTTPS                        TLS            `json:"-"`
	Writers                      []netip.Prefix `json:"-"`
	// AnyPort has a listener whose port is taken use a free one, since nobody asked for it by name.
	AnyPort bool `json:"-"`
}

// Blocks are kept as they were written, for the package that knows their shape.
type Blocks []document.Entry

// DiscoveryAddresses replace client_addr for one listener. Each may hold several, separated by spaces.
type DiscoveryAddresses struct {
	HTTP  string `setting:"http"`
	HTTPS string `setting:"https"`
	DNS   string `setting:"dns"`
}

// DiscoveryPorts are the ports of the Consul face.
type DiscoveryPorts struct {
	HTTP  Port `setting:"http,zero"`
	HTTPS Port `setting:"https,zero"`
	DNS   Port `setting:"dns,zero"`
}

// A Port is a port's number, 0 for any free one, or Closed.
type Port int

// Closed turns a listener off.
const Closed Port = -1

func defaultDiscovery() Discovery {
	return Discovery{
		ClientAddr: loopback, Ports: DiscoveryPorts{HTTP: 8500, HTTPS: Closed, DNS: 8600},
		Domain: "consul.", DNS: DefaultDNS(), SessionTTLMin: 10 * time.Second, KVMaxValueSize: 512 << 10, TxnMaxReqLen: 512 << 10,
		CheckOutputMaxSize: 4096, CheckUpdateInterval: 5 * time.Minute, SidecarMinPort: 21000, SidecarMaxPort: 21255,
		ACL: defaultDiscoveryACL(), Connect: Connect{Enabled: true},
	}
}

// discoverUnasked opens the listeners of a development agent, unless its files have a say.
func (l *loader) discoverUnasked() {
	d := &l.agent.Discovery
	if l.settings["discovery.enabled"].at != "" {
		return
	}
	d.Enabled, d.AnyPort = true, true
	for path, port := range map[string]*Port{"discovery.ports.http": &d.Ports.HTTP, "discovery.ports.dns": &d.Ports.DNS} {
		if l.settings[path].at != "" {
			d.AnyPort = false
		} else if l.agent.Ports.HTTP == 0 { // one that keeps off its own port keeps off these too
			*port = 0
		}
	}
}

func (l *loader) resolveDiscovery() {
	a, d := l.agent, &l.agent.Discovery
	d.PrimaryDatacenter = cmp.Or(d.PrimaryDatacenter, a.defaultPrimary())
	l.resolveDiscoveryACL()
	l.resolveDNS()
	for _, path := range []string{"discovery.limits.kv_max_value_size", "discovery.limits.txn_max_req_len"} {
		if l.settings[path].field.Int() > 8<<20 {
			l.refuse(path, "must be at most 8388608, since a larger write would hold up all others")
		}
	}
	l.checkHeaders("discovery.http_config.response_headers", d.ResponseHeaders)
	if err := model.ValidateCatalogMeta(model.NewLabels(d.NodeMeta)); err != nil {
		l.refuse("discovery.node_meta", "is wrong: %v", err)
	}
	for _, text := range d.AllowWriteHTTPFrom {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			l.refuse("discovery.http_config.allow_write_http_from", `has %q, which is not a network like "10.0.0.0/8"`, text)
		}
		d.Writers = append(d.Writers, network)
	}
	if !d.Enabled {
		if len(d.NodeMeta)+len(d.TaggedAddresses) > 0 {
			l.warn("", "discovery.node_meta and discovery.tagged_addresses have no effect without discovery.enabled")
		}
		return
	}
	if !a.DiscoveryOnly {
		d.HTTPS = a.TLS
	}
	if d.Ports.HTTPS != Closed && (d.HTTPS.CertFile == "" || d.HTTPS.KeyFile == "") {
		l.note("discovery.ports.https", "has no effect without a cert_file and a key_file")
		d.Ports.HTTPS = Closed
	}
	denies := d.ACL.Enabled && d.ACL.DefaultPolicy == "deny"
	const acls = `acl.enabled with acl.default_policy = "deny"`
	d.BindHTTP = l.bindDiscovery("http", d.Ports.HTTP, false, "HTTPS in its place (ports.https, and ports.http = -1 or a loopback addresses.http)")
	d.BindHTTPS = l.bindDiscovery("https", d.Ports.HTTPS, denies || d.HTTPS.VerifyHTTPSClient, acls+", or a check of clients' certificates")
	d.BindDNS = l.bindDiscovery("dns", d.Ports.DNS, denies, acls)
}

// bindDiscovery settles where a listener binds. One that is not secure stays on loopback.
func (l *loader) bindDiscovery(listener string, port Port, secure bool, lack string) (ips []string) {
	if port == Closed {
		return nil
	}
	path := "discovery.addresses." + listener
	if l.settings[path].at == "" {
		path = "discovery.client_addr"
	}
	for text := range strings.FieldsSeq(l.expand(path, l.settings[path].field.String())) {
		if text == "localhost" {
			text = loopback
		}
		switch ip, err := netip.ParseAddr(strings.Trim(text, "[]")); {
		case strings.HasPrefix(text, "unix://"):
			l.refuse(path, "has %q, but a Unix socket is not supported", text)
		case err != nil:
			l.refuse(path, "must hold IP addresses without ports, not %q", text)
		case !ip.IsLoopback() && !secure && !l.agent.Insecure:
			l.exposes(path, "has "+ip.String()+", which opens the catalog to other machines over "+strings.ToUpper(listener), lack)
		case !slices.Contains(ips, ip.String()):
			ips = append(ips, ip.String())
		}
	}
	return ips
}
