package config

import (
	"cmp"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// Discovery configures the Consul face. Its settings have Consul's names: at the top
// of a Consul agent's files, and in the discovery block of any other's.
type Discovery struct {
	// Opens Consul's API and DNS. It is on with `muster agent -dev`.
	Enabled bool `setting:"enabled,zero"`
	// The addresses for the API and DNS, with spaces between them.
	ClientAddr string             `setting:"client_addr"`
	Addresses  DiscoveryAddresses `setting:"addresses"`
	Ports      DiscoveryPorts     `setting:"ports"`

	// The datacenter that holds what all share; by default its own.
	PrimaryDatacenter string `setting:"primary_datacenter"`
	// The older name of `primary_datacenter`, which also turns ACLs on.
	ACLDatacenter string `setting:"acl_datacenter" json:"-"`
	// Labels of the agent's node in the catalog.
	NodeMeta map[string]string `setting:"node_meta,reload"`
	// Further addresses of that node, by name.
	TaggedAddresses map[string]string `setting:"tagged_addresses,reload"`
	// Headers to add to every reply of the API.
	ResponseHeaders map[string]string `setting:"http_config.response_headers"`
	// Beginnings of paths that are refused.
	BlockEndpoints []string `setting:"http_config.block_endpoints"`
	// The networks, in CIDR form, that may do more than read; none means all.
	AllowWriteHTTPFrom []string    `setting:"http_config.allow_write_http_from"`
	HTTPLimits         HTTPLimits  `setting:"http_config"`
	UnixSockets        UnixSockets `setting:"unix_sockets"`
	// How long a blocking query waits if it does not say.
	DefaultQueryTime time.Duration `setting:"default_query_time"`
	// The longest that a blocking query waits, up to 10m.
	MaxQueryTime time.Duration `setting:"max_query_time"`

	// Services to register.
	Services Blocks `setting:"services|service,reload" json:"-"`
	// Checks to run.
	Checks Blocks `setting:"checks|check,reload" json:"-"`
	// Commands to run, or URLs to call, when something changes.
	Watches Blocks `setting:"watches,reload" json:"-"`
	// Config entries that the leader writes if they do not exist.
	ConfigEntries Blocks `setting:"config_entries.bootstrap,reload" json:"-"`

	// Lets checks run commands, even those that come through the API.
	EnableScriptChecks bool `setting:"enable_script_checks,zero"`
	// Lets the checks in files run commands.
	EnableLocalScriptChecks bool `setting:"enable_local_script_checks,zero"`
	// How many bytes of a check's output are kept.
	CheckOutputMaxSize int `setting:"check_output_max_size"`
	// How long a change of a check's output alone waits to reach the catalog.
	CheckUpdateInterval time.Duration `setting:"check_update_interval,zero"`
	// Keeps none of the output of the agent's own checks.
	DiscardCheckOutput bool `setting:"discard_check_output,zero,reload"`
	// The lowest port for a sidecar that names none.
	SidecarMinPort int `setting:"ports.sidecar_min_port,zero"`
	// The highest such port.
	SidecarMaxPort int `setting:"ports.sidecar_max_port,zero"`

	// The domain that DNS answers for.
	Domain string `setting:"domain"`
	// A second such domain.
	AltDomain string `setting:"alt_domain"`
	// The name servers that get all other questions.
	Recursors []string `setting:"recursors,reload"`
	DNS       DNS      `setting:"dns_config"`

	// The shortest TTL that a session may have.
	SessionTTLMin time.Duration `setting:"session_ttl_min"`
	// The largest value, in bytes, up to 8388608.
	KVMaxValueSize int `setting:"limits.kv_max_value_size"`
	// The largest transaction, in bytes, up to 8388608.
	TxnMaxReqLen int `setting:"limits.txn_max_req_len"`

	ACL     DiscoveryACL `setting:"acl"`
	Connect Connect      `setting:"connect"`
	// "allow" or "deny", where no intention decides. Unless it is set, it follows the ACLs.
	DefaultIntentionPolicy string `setting:"default_intention_policy"`

	// What the settings above come to: the IP addresses and unix:// paths of each listener, none if it is off.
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
	// The addresses for HTTP in place of `client_addr`, which may include unix:///PATH.
	HTTP string `setting:"http"`
	// The same, for HTTPS.
	HTTPS string `setting:"https"`
	// The addresses for DNS in place of `client_addr`.
	DNS string `setting:"dns"`
}

// UnixSockets says who may use the sockets that the HTTP API is served on.
type UnixSockets struct {
	// The owner of the API's sockets, by name or number; by default the agent's user.
	User string `setting:"user"`
	// Their group, by name or number.
	Group string `setting:"group"`
	// Their permissions, in octal.
	Mode string `setting:"mode"`

	Permissions fs.FileMode `json:"-"`
}

// DiscoveryPorts are the ports of the Consul face.
type DiscoveryPorts struct {
	// The port of HTTP; 0 is any free one, and -1 none.
	HTTP Port `setting:"http,zero"`
	// The port of HTTPS.
	HTTPS Port `setting:"https,zero"`
	// The port of DNS.
	DNS Port `setting:"dns,zero"`
}

// A Port is a port's number, 0 for any free one, or Closed.
type Port int

// Closed turns a listener off.
const Closed Port = -1

// longestQuery is the most that any blocking query waits.
const longestQuery = 10 * time.Minute

func defaultDiscovery() Discovery {
	return Discovery{
		ClientAddr: loopback, Ports: DiscoveryPorts{HTTP: 8500, HTTPS: Closed, DNS: 8600},
		Domain: "consul.", DNS: DefaultDNS(), SessionTTLMin: 10 * time.Second, KVMaxValueSize: 512 << 10, TxnMaxReqLen: 512 << 10,
		CheckOutputMaxSize: 4096, CheckUpdateInterval: 5 * time.Minute, SidecarMinPort: 21000, SidecarMaxPort: 21255,
		HTTPLimits: DefaultHTTPLimits(), UnixSockets: UnixSockets{Mode: "0700"}, DefaultQueryTime: 5 * time.Minute, MaxQueryTime: longestQuery,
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
	d.PrimaryDatacenter = cmp.Or(d.PrimaryDatacenter, strings.ToLower(d.ACLDatacenter), a.defaultPrimary())
	l.resolveDiscoveryACL()
	l.resolveDNS()
	for _, path := range []string{"discovery.limits.kv_max_value_size", "discovery.limits.txn_max_req_len"} {
		if l.settings[path].field.Int() > 8<<20 {
			l.refuse(path, "must be at most 8388608, since a larger write would hold up all others")
		}
	}
	if d.MaxQueryTime > longestQuery {
		l.note("discovery.max_query_time", "cannot raise the limit of %v", longestQuery)
	}
	mode, err := strconv.ParseUint(d.UnixSockets.Mode, 8, 9)
	if d.UnixSockets.Permissions = fs.FileMode(mode); err != nil {
		l.refuse("discovery.unix_sockets.mode", `must be in octal, like "0660", not %q`, d.UnixSockets.Mode)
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
		case strings.HasPrefix(text, "unix://") && listener == "dns":
			l.refuse(path, "has %q, but DNS cannot be served on a Unix socket", text)
		case strings.HasPrefix(text, "unix://") && text != "unix://":
			ips = append(ips, text)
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
