// Package config reads an agent's configuration from Nomad's or Consul's files and flags.
//
// A setting that muster honours is a field with a `setting` tag, which gives its
// names, separated by |, and then any of these options:
//
//	zero    a false or 0 replaces an earlier value, which it otherwise does not
//	bytes   the number may have a unit, as in "2MB"
//	large   the number may be above 2147483647
//	signed  the number may be -1
//	commas  the list is one string, and replaces an earlier list instead of extending it
//	reload  the agent applies a change when it reloads
//
// The field's comment is its line in docs/reference/configuration.md, which `go test -rewrite` writes.
// The rest of Nomad's settings are listed in unsupported.go, and Consul's in consul_unsupported.go.
package config

import (
	"cmp"
	"path/filepath"
	"time"
)

// Agent is a configuration. One that this package returns is complete and valid.
type Agent struct {
	// The agent's name; by default the host's.
	Name string `setting:"name" json:"NodeName"`
	// The region, whose servers share one log.
	Region string `setting:"region"`
	// The datacenter that the agent is in.
	Datacenter string `setting:"datacenter"`
	// Where state is kept. It is required, except with -dev.
	DataDir string `setting:"data_dir"`
	// Allows addresses other than loopback on ports that are not secured. muster's own.
	Insecure bool `setting:"insecure,zero"`
	// Serves profiles where ACLs are off.
	EnableDebug bool `setting:"enable_debug"`
	Logging

	DevMode bool
	// DiscoveryOnly is true under the name consul, where nothing is scheduled.
	DiscoveryOnly bool   `json:"-"`
	Consul        Consul `json:"-"`
	// Reread reads the same files and flags again. It is nil if there were none. Its warnings
	// are those that are new, and one for each setting whose change takes a restart.
	Reread Load `json:"-"`

	// On SIGINT a server leaves its cluster for good, and a node carries out `drain_on_shutdown`.
	LeaveOnInterrupt bool `setting:"leave_on_interrupt" json:"LeaveOnInt"`
	// On SIGTERM the agent leaves its cluster for good. It is on for a client under the name consul.
	LeaveOnTerminate bool `setting:"leave_on_terminate" json:"LeaveOnTerm"`

	// The IP address to listen on. Under the name consul it is 0.0.0.0, except for a server that is alone.
	BindAddr  string    `setting:"bind_addr"`
	Ports     Ports     `setting:"ports"`
	Addresses Addresses `setting:"addresses"` // the IP addresses to bind
	// Advertise holds a host or host:port. Without a port, the one that was bound is meant.
	Advertise Addresses `setting:"advertise" json:"AdvertiseAddrs"`
	// MoreHTTP holds the addresses that follow the first in addresses.http.
	MoreHTTP []string `json:"-"`

	// Further names to accept in the Host header. muster's own.
	AllowedHosts []string `setting:"http_allowed_hosts"`
	// Headers to add to every reply of the API.
	HTTPAPIResponseHeaders map[string]string `setting:"http_api_response_headers"`
	Limits                 Limits            `setting:"limits"`
	TLS                    TLS               `setting:"tls" json:"TLSConfig"`
	ACL                    ACL               `setting:"acl"`
	Telemetry              Telemetry         `setting:"telemetry"`

	Autopilot Autopilot `setting:"autopilot"`
	Discovery Discovery `setting:"discovery"`
	// The providers that wrap the root keys: `keyring "aead"`, which is the default, or `keyring "transit"`.
	Keyrings []Keyring `setting:"keyring"`
	Vault    Vault     `setting:"vault"`
	UI       UI        `setting:"ui"`
	Audit    Audit     `setting:"audit"`
	Snapshot Snapshot  `setting:"snapshot"`

	ConsulAgent ConsulAgent `setting:"consul" json:"Consul"`

	Docker Docker `setting:"plugin.docker.config"`
	Podman Docker `setting:"plugin.nomad-driver-podman.config"`

	Server Server `setting:"server"`
	Client Client `setting:"client"`
	// Lets tasks run without isolation.
	RawExec bool `setting:"plugin.raw_exec.config.enabled|client.options.driver.raw_exec.enable,zero"`
	Exec    `json:"Exec"`
	Denials `json:"Denials"`
}

// Ports are the agent's listening ports. 0 is any free one.
type Ports struct {
	// The port of the API; 0 is any free one.
	HTTP int `setting:"http,zero"`
	// The port on which a server hears from other agents.
	RPC int `setting:"rpc,zero"`
	// The port on which a server gossips.
	Serf int `setting:"serf,zero"`
}

// Addresses holds an address for each listener.
type Addresses struct {
	// The address for the API. To bind, it may be several, with spaces between them.
	HTTP string `setting:"http"`
	// The address for other agents.
	RPC string `setting:"rpc"`
	// The address for gossip.
	Serf string `setting:"serf"`
}

func defaults() *Agent {
	return &Agent{
		Region:     "global",
		Datacenter: "dc1",
		BindAddr:   loopback,
		Ports:      Ports{HTTP: 4646, RPC: defaultRPCPort, Serf: defaultSerfPort},
		Logging:    defaultLogging(),
		Limits:     Limits{HTTPSHandshakeTimeout: 10 * time.Second, RPCHandshakeTimeout: 10 * time.Second},
		ACL:        defaultACL(),
		Telemetry:  defaultTelemetry(),
		Consul:     Consul{ReconnectTimeout: 72 * time.Hour},
		Discovery:  defaultDiscovery(),
		Vault:      defaultVault(),
		UI:         UI{Enabled: true, ShowCLIHints: true},
		Snapshot:   Snapshot{Interval: time.Hour, Retain: 30},
		Docker:     DefaultDocker(),
		Podman:     defaultPodman(),

		ConsulAgent: defaultConsulAgent(),
		Autopilot: Autopilot{
			CleanupDeadServers: true, LastContactThreshold: 200 * time.Millisecond,
			MaxTrailingLogs: 250, ServerStabilizationTime: 10 * time.Second,
		},
		Server: defaultServer(),
		Client: defaultClient(),
	}
}

// UseDataDir sets DataDir, and puts in it each folder that has no place yet.
func (a *Agent) UseDataDir(dir string) {
	a.DataDir = dir
	a.Server.DataDir = cmp.Or(a.Server.DataDir, filepath.Join(dir, "server"))
	a.Client.StateDir = cmp.Or(a.Client.StateDir, filepath.Join(dir, "client"))
	a.Client.AllocDir = cmp.Or(a.Client.AllocDir, filepath.Join(dir, "alloc"))
	a.Client.HostVolumesDir = cmp.Or(a.Client.HostVolumesDir, filepath.Join(dir, "host_volumes"))
	a.Client.HostVolumePluginDir = cmp.Or(a.Client.HostVolumePluginDir, filepath.Join(dir, "host_volume_plugins"))
}
