package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// Consul's ports for agents.
const (
	defaultLANPort = 8301
	defaultWANPort = 8302
)

// Consul holds the settings that only an agent under that name has.
type Consul struct {
	// The node's UUID in the catalog; by default a random one, which is kept.
	NodeID string `setting:"node_id"`
	// Forms a cluster alone.
	Bootstrap bool `setting:"bootstrap"`
	// The address that other agents are told; by default the bound one, or the machine's private one.
	AdvertiseAddr string `setting:"advertise_addr|advertise_addr_ipv4"`
	// The node's tagged address "wan".
	AdvertiseAddrWAN string `setting:"advertise_addr_wan|advertise_addr_wan_ipv4"`
	// A second port that takes joins.
	WANPort Port `setting:"ports.serf_wan,zero"`
	// Servers of other datacenters, one of which has to answer for the agent to start.
	StartJoinWAN []string `setting:"start_join_wan"`
	// Servers of other datacenters to try until one answers.
	RetryJoinWAN []string `setting:"retry_join_wan"`
	// The time between those tries.
	RetryIntervalWAN time.Duration `setting:"retry_interval_wan"`
	// The retries after which the agent stops; 0 is no limit.
	RetryMaxWAN int `setting:"retry_max_wan,zero"`
	// Keeps the agent's place on SIGINT. It is on for a server.
	SkipLeaveOnInt bool `setting:"skip_leave_on_interrupt"`
	// How long a client that has failed or left is remembered.
	ReconnectTimeout time.Duration `setting:"reconnect_timeout"`
	// Keeps no network coordinates, so that other datacenters are tried in order of name.
	DisableCoordinates bool `setting:"disable_coordinates"`
	// The first word of every metric's name; by default "consul".
	MetricsPrefix string `setting:"telemetry.metrics_prefix"`
	// A file that holds the agent's process ID while it runs.
	PIDFile string `setting:"pid_file"`
	// Above 0, serves metrics in Prometheus's format. Nothing expires, since gauges are worked out when they are read.
	PrometheusRetention time.Duration `setting:"telemetry.prometheus_retention_time,zero"`

	TLSDefaults consulTLS `setting:"tls.defaults" json:"-"`
	TLSForHTTPS consulTLS `setting:"tls.https" json:"-"`
	TLSForRPC   consulTLS `setting:"tls.internal_rpc" json:"-"`
}

// consulNames lists, by the block that holds it, each setting that Consul shares with
// any agent. Consul's name follows "=" if it differs, and comes first if there are several.
const consulNames = `
: name=node_name datacenter data_dir insecure log_level log_json leave_on_terminate bind_addr http_allowed_hosts enable_debug
	log_file log_rotate_bytes log_rotate_duration log_rotate_max_files enable_syslog syslog_facility
ports: rpc=ports.server serf=ports.serf_lan
addresses: serf=serf_lan
limits: http_max_conns_per_client=limits.http_max_conns_per_client https_handshake_timeout=limits.https_handshake_timeout
	rpc_max_conns_per_client=limits.rpc_max_conns_per_client rpc_handshake_timeout=limits.rpc_handshake_timeout
server: enabled=server bootstrap_expect encrypt start_join retry_join retry_interval retry_max rejoin_after_leave
	non_voting_server=read_replica|non_voting_server raft_multiplier=performance.raft_multiplier
autopilot: cleanup_dead_servers=autopilot.cleanup_dead_servers last_contact_threshold=autopilot.last_contact_threshold
	max_trailing_logs=autopilot.max_trailing_logs min_quorum=autopilot.min_quorum
	server_stabilization_time=autopilot.server_stabilization_time disable_upgrade_migration=autopilot.disable_upgrade_migration
telemetry: statsd_address=telemetry.statsd_address statsite_address=telemetry.statsite_address
	disable_hostname=telemetry.disable_hostname prefix_filter=telemetry.prefix_filter filter_default=telemetry.filter_default
	datadog_address=telemetry.dogstatsd_addr datadog_tags=telemetry.dogstatsd_tags
ui: enabled=ui_config.enabled|ui
discovery.acl: default_policy=acl.default_policy|acl_default_policy down_policy=acl.down_policy|acl_down_policy
	token_ttl=acl.token_ttl|acl_ttl enable_key_list_policy=acl.enable_key_list_policy|acl_enable_key_list_policy
discovery.acl.tokens: initial_management=acl.tokens.initial_management|acl_master_token default=acl.tokens.default|acl_token
	agent=acl.tokens.agent|acl_agent_token agent_recovery=acl.tokens.agent_recovery|acl_agent_master_token
	replication=acl.tokens.replication|acl_replication_token
consul.tls.defaults: ca_file=tls.defaults.ca_file|ca_file cert_file=tls.defaults.cert_file|cert_file key_file=tls.defaults.key_file|key_file
	ca_path=tls.defaults.ca_path|ca_path
	tls_min_version=tls.defaults.tls_min_version|tls_min_version tls_cipher_suites=tls.defaults.tls_cipher_suites|tls_cipher_suites
	verify_incoming=tls.defaults.verify_incoming|verify_incoming verify_outgoing=tls.defaults.verify_outgoing|verify_outgoing
	verify_server_hostname=tls.defaults.verify_server_hostname|verify_server_hostname
consul.tls.https: verify_incoming=tls.https.verify_incoming|verify_incoming_https
consul.tls.internal_rpc: verify_incoming=tls.internal_rpc.verify_incoming|verify_incoming_rpc
`

// newConsulLoader reads Consul's names into the same settings.
func newConsulLoader() *loader {
	l := newLoader()
	a := l.agent
	a.DiscoveryOnly, a.Discovery.Enabled, a.Discovery.Connect.Enabled = true, true, true
	a.Program = "consul"
	a.Addresses.HTTP, a.Ports = loopback, Ports{RPC: 8300, Serf: defaultLANPort} // the scheduler's API is never opened
	a.Consul.WANPort, a.Consul.RetryIntervalWAN = defaultWANPort, a.Server.RetryInterval
	// A client's silence costs no tasks, so it can be noticed about as soon as gossip would.
	a.Server.MinHeartbeatTTL, a.Server.HeartbeatGrace, a.Server.FailoverHeartbeatTTL = 4*time.Second, 4*time.Second, 15*time.Second
	a.Server.MaxHeartbeatsPerSecond = 500
	maps.DeleteFunc(l.settings, func(path string, _ *setting) bool { return strings.HasPrefix(path, "consul.") }) // Nomad's block
	addTagged(l.settings, "consul.", reflect.ValueOf(&a.Consul).Elem())

	l.named, l.spellings = map[string]*setting{}, map[string]string{}
	name := func(path string, names ...string) {
		s := l.settings[path]
		s.zero = s.zero || s.field.Kind() == reflect.Bool || path == "server.bootstrap_expect" // in Consul the last value wins
		l.spellings[path] = names[0]
		for _, name := range names {
			l.named[name] = s
		}
	}
	for path := range l.settings {
		if block, rest, _ := strings.Cut(path, "."); block == "consul" || block == "discovery" && rest != "enabled" {
			name(path, rest)
		} else if block == "audit" || block == "snapshot" {
			name(path, path)
		}
	}
	for prefix, word := range listed(consulNames) {
		ours, theirs, _ := strings.Cut(word, "=")
		name(prefix+ours, strings.Split(cmp.Or(theirs, ours), "|")...)
	}
	l.decliningThese(unsupportedIn(consulIgnored, consulProtective))
	return l
}

// defaultPrimary is the datacenter that holds what all share, unless primary_datacenter names one.
func (a *Agent) defaultPrimary() string {
	return model.DatacenterOf(cmp.Or(a.Server.AuthoritativeRegion, a.Region))
}

// resolveConsul is resolve for an agent under that name.
func (l *loader) resolveConsul() {
	a, c := l.agent, &l.agent.Consul
	l.remember()
	l.resolveConsulRole()
	if l.settings["ui.enabled"].at == "" {
		a.UI.Enabled = a.DevMode
	}
	l.resolveLogging()
	if a.DataDir == "" && !a.DevMode && l.faults == 0 {
		l.fail("", "the agent has nowhere to keep its state: set data_dir, or pass -data-dir or -dev")
	}
	a.Name = cmp.Or(a.Name, hostname())
	if a.Datacenter = strings.ToLower(a.Datacenter); !regexp.MustCompile(`^[a-z0-9_-]+$`).MatchString(a.Datacenter) {
		l.refuse("datacenter", "may have only letters, digits, - and _, unlike %q", a.Datacenter)
	}
	a.Region, a.Discovery.PrimaryDatacenter = model.RegionOf(a.Datacenter), strings.ToLower(a.Discovery.PrimaryDatacenter)
	if _, err := model.ParseID(c.NodeID); err != nil && c.NodeID != "" {
		l.refuse("consul.node_id", "must be a UUID, not %q", c.NodeID)
	}
	a.Telemetry.PrometheusMetrics, a.Telemetry.Prefix = c.PrometheusRetention > 0, cmp.Or(c.MetricsPrefix, "consul")
	a.Telemetry.HostInNames = true
	l.checkTelemetry()
	l.checkAudit()
	l.resolveSnapshot()
	l.resolveConsulFolder()
	l.resolveConsulTLS()
	l.resolveConsulAddresses()
	l.resolveDiscovery()
	if a.Server.Enabled {
		a.Server.AuthoritativeRegion = model.RegionOf(a.Discovery.PrimaryDatacenter)
		l.checkServer()
	}
}

func (l *loader) resolveConsulRole() {
	a, s, c := l.agent, &l.agent.Server, &l.agent.Consul
	given := func(path string) bool { return l.settings[path].at != "" }
	if a.DevMode && !given("server.enabled") {
		s.Enabled = true
	}
	switch {
	case c.Bootstrap && s.BootstrapExpect > 1:
		l.refuse("consul.bootstrap", "and bootstrap_expect exclude each other")
	case !s.Enabled && c.Bootstrap:
		l.refuse("consul.bootstrap", "needs server = true")
	case !s.Enabled && s.BootstrapExpect > 0:
		l.refuse("server.bootstrap_expect", "needs server = true")
	case !s.Enabled && len(c.StartJoinWAN)+len(c.RetryJoinWAN) > 0:
		l.fail("", "only a server joins over the WAN: set server = true, or leave out start_join_wan and retry_join_wan")
	case !s.Enabled && s.Encrypt != "":
		l.note("server.encrypt", "has no effect on a client, which does not gossip; TLS secures its link")
	case c.Bootstrap, a.DevMode && s.Enabled && s.BootstrapExpect+len(s.StartJoin)+len(s.RetryJoin) == 0:
		s.BootstrapExpect = 1
	}
	// A client leaves when it is stopped, and a server keeps its place.
	if !given("leave_on_terminate") {
		a.LeaveOnTerminate = !s.Enabled
	}
	if a.LeaveOnInterrupt = !c.SkipLeaveOnInt; !given("consul.skip_leave_on_interrupt") {
		a.LeaveOnInterrupt = !s.Enabled
	}
}

func (l *loader) resolveConsulAddresses() {
	a, s, c := l.agent, &l.agent.Server, &l.agent.Consul
	// A client opens no port there, so for one it only picks the address to advertise.
	alone := s.Enabled && s.BootstrapExpect == 1 && len(slices.Concat(s.StartJoin, s.RetryJoin, c.StartJoinWAN, c.RetryJoinWAN)) == 0
	if l.settings["bind_addr"].at == "" && !a.DevMode && (!alone || c.AdvertiseAddr != "") {
		a.BindAddr = "0.0.0.0"
	}
	for _, path := range []string{"advertise.rpc", "advertise.serf"} {
		l.inherit(path, "consul.advertise_addr")
	}
	l.resolveListeners()
	s.StartJoin = l.resolveAddresses("server.start_join", s.StartJoin, defaultLANPort)
	s.RetryJoin = l.resolveAddresses("server.retry_join", s.RetryJoin, defaultLANPort)
	c.StartJoinWAN = l.resolveAddresses("consul.start_join_wan", c.StartJoinWAN, defaultWANPort)
	c.RetryJoinWAN = l.resolveAddresses("consul.retry_join_wan", c.RetryJoinWAN, defaultWANPort)
	if wan := l.expand("consul.advertise_addr_wan", c.AdvertiseAddrWAN); wan != "" {
		tagged := map[string]string{"wan": wan}
		maps.Copy(tagged, a.Discovery.TaggedAddresses)
		a.Discovery.TaggedAddresses = tagged
		if s.Enabled {
			l.note("consul.advertise_addr_wan", "only tags the node: the servers of all datacenters reach each other at advertise_addr")
		}
	}
}

// resolveConsulFolder takes a relative data_dir, as Consul does.
func (l *loader) resolveConsulFolder() {
	if l.agent.DataDir == "" {
		return
	}
	dir, err := filepath.Abs(l.agent.DataDir)
	if err != nil {
		l.refuse("data_dir", "is wrong: %v", err)
	}
	l.agent.UseDataDir(dir)
}

// inherit gives a setting that has no value another's, and that one's name in messages.
func (l *loader) inherit(path, from string) {
	if s, source := l.settings[path], l.settings[from]; s.at == "" {
		s.field.Set(source.field)
		s.at, l.spellings[path] = source.at, l.spell(from)
	}
}

// GossipPort is the port to join at if an address has none.
func (a *Agent) GossipPort(wan bool) int {
	switch {
	case !a.DiscoveryOnly:
		return defaultSerfPort
	case wan:
		return defaultWANPort
	}
	return defaultLANPort
}
