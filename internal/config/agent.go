// Package config reads an agent's configuration from Nomad's or Consul's files and flags.
//
// A setting that muster honours is a field with a `setting` tag, which gives its
// names, separated by |, and then any of these options:
//
//	zero    a false or 0 replaces an earlier value, which it otherwise does not
//	bytes   the number may have a unit, as in "2MB"
//	commas  the list is one string, and replaces an earlier list instead of extending it
//
// The rest of Nomad's settings are listed in unsupported.go, and Consul's in consul_unsupported.go.
package config

import (
	"cmp"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/model"
)

// Agent is a configuration. One that this package returns is complete and valid.
type Agent struct {
	Name        string     `setting:"name" json:"NodeName"`
	Region      string     `setting:"region"`
	Datacenter  string     `setting:"datacenter"`
	DataDir     string     `setting:"data_dir"` // may be empty in DevMode; see UseDataDir
	Insecure    bool       `setting:"insecure,zero"`
	EnableDebug bool       `setting:"enable_debug"`
	LogLevel    slog.Level `setting:"log_level,zero"`
	LogJSON     bool       `setting:"log_json" json:"LogJson"`
	DevMode     bool
	// DiscoveryOnly is true under the name consul, where nothing is scheduled.
	DiscoveryOnly bool   `json:"-"`
	Consul        Consul `json:"-"`
	// Reread reads the same files and flags again. It is nil if there were none.
	Reread Load `json:"-"`

	// A server that is stopped by the signal leaves the cluster for good.
	LeaveOnInterrupt bool `setting:"leave_on_interrupt" json:"LeaveOnInt"`
	LeaveOnTerminate bool `setting:"leave_on_terminate" json:"LeaveOnTerm"`

	BindAddr  string    `setting:"bind_addr"`
	Ports     Ports     `setting:"ports"`
	Addresses Addresses `setting:"addresses"` // the IP addresses to bind
	// Advertise holds a host or host:port. Without a port, the one that was bound is meant.
	Advertise Addresses `setting:"advertise" json:"AdvertiseAddrs"`

	AllowedHosts           []string          `setting:"http_allowed_hosts"` // further names for the Host header
	HTTPAPIResponseHeaders map[string]string `setting:"http_api_response_headers"`
	Limits                 Limits            `setting:"limits"`
	TLS                    TLS               `setting:"tls" json:"TLSConfig"`
	ACL                    ACL               `setting:"acl"`
	Telemetry              Telemetry         `setting:"telemetry"`

	Autopilot Autopilot `setting:"autopilot"`
	Discovery Discovery `setting:"discovery"`
	Keyrings  []Keyring `setting:"keyring"`
	Vault     Vault     `setting:"vault"`
	UI        UI        `setting:"ui"`
	Audit     Audit     `setting:"audit"`
	Snapshot  Snapshot  `setting:"snapshot"`

	ConsulAgent ConsulAgent `setting:"consul" json:"Consul"`

	Docker Docker `setting:"plugin.docker.config"`
	Podman Docker `setting:"plugin.nomad-driver-podman.config"`

	Server  Server `setting:"server"`
	Client  Client `setting:"client"`
	RawExec bool   `setting:"plugin.raw_exec.config.enabled|client.options.driver.raw_exec.enable,zero"`
	Exec    `json:"Exec"`
}

// Ports are the agent's listening ports. 0 is any free one.
type Ports struct {
	HTTP int `setting:"http,zero"`
	RPC  int `setting:"rpc,zero"`
	Serf int `setting:"serf,zero"`
}

// Addresses holds an address for each listener.
type Addresses struct {
	HTTP string `setting:"http"`
	RPC  string `setting:"rpc"`
	Serf string `setting:"serf"`
}

// Limits bound what callers may use. 0 is no limit.
type Limits struct {
	HTTPMaxConnsPerClient int `setting:"http_max_conns_per_client,zero"`
}

// Server configures the part that keeps state and schedules.
type Server struct {
	Enabled                bool          `setting:"enabled"`
	BootstrapExpect        int           `setting:"bootstrap_expect"`
	DataDir                string        `setting:"data_dir"`
	HeartbeatGrace         time.Duration `setting:"heartbeat_grace"`
	MinHeartbeatTTL        time.Duration `setting:"min_heartbeat_ttl"`
	MaxHeartbeatsPerSecond float64       `setting:"max_heartbeats_per_second"`
	FailoverHeartbeatTTL   time.Duration `setting:"failover_heartbeat_ttl"`
	RaftMultiplier         int           `setting:"raft_multiplier"`
	JobMaxSourceSize       int           `setting:"job_max_source_size,zero,bytes"` // 0 keeps no source
	OIDCIssuer             string        `setting:"oidc_issuer"`
	DefaultSchedulerConfig model.SchedulerConfig

	AuthoritativeRegion string        `setting:"authoritative_region"`
	Encrypt             model.Secret  `setting:"encrypt" json:"-"` // the gossip key
	StartJoin           []string      `setting:"start_join|server_join.start_join"`
	RetryJoin           []string      `setting:"retry_join|server_join.retry_join"`
	RetryInterval       time.Duration `setting:"retry_interval|server_join.retry_interval"`
	RetryMax            int           `setting:"retry_max|server_join.retry_max"` // 0 is no limit
	RejoinAfterLeave    bool          `setting:"rejoin_after_leave"`
	NonVotingServer     bool          `setting:"non_voting_server"`
	RedundancyZone      string        `setting:"redundancy_zone"`
	UpgradeVersion      string        `setting:"upgrade_version"`

	JobTrackedVersions    int           `setting:"job_tracked_versions"`
	JobGCInterval         time.Duration `setting:"job_gc_interval"`
	JobGCThreshold        time.Duration `setting:"job_gc_threshold,zero"`
	EvalGCThreshold       time.Duration `setting:"eval_gc_threshold,zero"`
	BatchEvalGCThreshold  time.Duration `setting:"batch_eval_gc_threshold,zero"`
	DeploymentGCThreshold time.Duration `setting:"deployment_gc_threshold,zero"`
	NodeGCThreshold       time.Duration `setting:"node_gc_threshold,zero"`
	ACLTokenGCThreshold   time.Duration `setting:"acl_token_gc_threshold,zero"`

	ClientIntroduction Introduction `setting:"client_introduction"`

	RootKeyRotationThreshold time.Duration `setting:"root_key_rotation_threshold"`
	RootKeyGCThreshold       time.Duration `setting:"root_key_gc_threshold,zero"`
	RootKeyGCInterval        time.Duration `setting:"root_key_gc_interval"`

	EnableEventBroker bool   `setting:"enable_event_broker,zero"`
	EventBufferSize   int    `setting:"event_buffer_size,zero"`
	Search            Search `setting:"search"`
}

// Search bounds fuzzy searches.
type Search struct {
	FuzzyEnabled  bool `setting:"fuzzy_enabled,zero"`
	LimitQuery    int  `setting:"limit_query"`
	LimitResults  int  `setting:"limit_results"`
	MinTermLength int  `setting:"min_term_length"`
}

// Client configures the part that runs tasks.
type Client struct {
	IntroToken model.Secret `setting:"intro_token" json:"-"`

	Enabled          bool              `setting:"enabled"`
	Servers          []string          `setting:"servers|server_join.retry_join"` // host:port
	StateDir         string            `setting:"state_dir"`
	AllocDir         string            `setting:"alloc_dir"`
	NodeClass        string            `setting:"node_class"`
	NodePool         string            `setting:"node_pool"`
	Meta             map[string]string `setting:"meta"`
	NetworkInterface string            `setting:"network_interface"` // empty for the node to choose
	CPUTotalCompute  int               `setting:"cpu_total_compute" json:"CpuCompute"`
	MemoryTotalMB    int               `setting:"memory_total_mb" json:"MemoryMB"`
	DiskTotalMB      int               `setting:"disk_total_mb"`
	DiskFreeMB       int               `setting:"disk_free_mb"`
	Reserved         Reserved          `setting:"reserved"`
	MinDynamicPort   int               `setting:"min_dynamic_port"`
	MaxDynamicPort   int               `setting:"max_dynamic_port"`
	NodeMaxAllocs    int               `setting:"node_max_allocs"`
	MaxKillTimeout   time.Duration     `setting:"max_kill_timeout"`
	ReservableCores  string            `setting:"reservable_cores"`

	DisableRemoteExec bool `setting:"disable_remote_exec"`

	HostNetworks map[string]model.HostNetwork `setting:"host_network"`

	HostVolumes         map[string]model.NodeVolume `setting:"host_volume"`
	HostVolumesDir      string                      `setting:"host_volumes_dir"`
	HostVolumePluginDir string                      `setting:"host_volume_plugin_dir"`
	Network
	Template Template `setting:"template"`
	Artifact Artifact `setting:"artifact"`

	GCInterval            time.Duration `setting:"gc_interval"`
	GCMaxAllocs           int           `setting:"gc_max_allocs"`
	GCDiskUsageThreshold  float64       `setting:"gc_disk_usage_threshold"`
	GCInodeUsageThreshold float64       `setting:"gc_inode_usage_threshold"`
	KeepBatchLogs         bool          `json:"-"` // for `up`, whose reader may be slower than the task

	// The agent's variables that tasks do not inherit, and the users that they may
	// not run as. Nil leaves the node's defaults; an empty list denies nothing.
	EnvDenylist  []string `setting:"options.env.denylist|options.env.blacklist,commas"`
	UserDenylist []string `setting:"options.user.denylist|options.user.blacklist,commas"`
}

// Reserved is the part of a machine that tasks may not have.
type Reserved struct {
	CPU           int64  `setting:"cpu"`
	MemoryMB      int64  `setting:"memory"`
	DiskMB        int64  `setting:"disk"`
	Cores         string `setting:"cores"`
	ReservedPorts string `setting:"reserved_ports"`
}

// Resources converts to the form in a node's fingerprint.
func (r Reserved) Resources() model.ReservedResources {
	return model.ReservedResources{
		CPU:      model.CPU{Shares: r.CPU},
		Memory:   model.Memory{MemoryMB: r.MemoryMB},
		Disk:     model.Disk{DiskMB: r.DiskMB},
		Networks: model.ReservedNetworks{ReservedHostPorts: r.ReservedPorts},
	}
}

func defaults() *Agent {
	return &Agent{
		Region:     "global",
		Datacenter: "dc1",
		BindAddr:   loopback,
		Ports:      Ports{HTTP: 4646, RPC: defaultRPCPort, Serf: defaultSerfPort},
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
		Server: Server{
			RetryInterval:          5 * time.Second,
			HeartbeatGrace:         10 * time.Second,
			MinHeartbeatTTL:        10 * time.Second,
			MaxHeartbeatsPerSecond: 50,
			FailoverHeartbeatTTL:   5 * time.Minute,
			RaftMultiplier:         1,
			JobMaxSourceSize:       1 << 20,
			DefaultSchedulerConfig: model.DefaultSchedulerConfig(),
			JobTrackedVersions:     model.DefaultTrackedVersions,
			JobGCInterval:          5 * time.Minute,
			JobGCThreshold:         4 * time.Hour,
			EvalGCThreshold:        time.Hour,
			BatchEvalGCThreshold:   24 * time.Hour,
			DeploymentGCThreshold:  time.Hour,
			NodeGCThreshold:        24 * time.Hour,
			ACLTokenGCThreshold:    time.Hour,
			ClientIntroduction:     defaultIntroduction(),

			RootKeyRotationThreshold: 720 * time.Hour, RootKeyGCThreshold: time.Hour, RootKeyGCInterval: 10 * time.Minute,

			EnableEventBroker: true,
			EventBufferSize:   100,
			Search:            Search{FuzzyEnabled: true, LimitQuery: 20, LimitResults: 100, MinTermLength: 2},
		},
		Client: Client{
			NodePool:       model.DefaultPool,
			MinDynamicPort: 20000,
			MaxDynamicPort: 32000,
			MaxKillTimeout: 30 * time.Second,
			Network:        defaultNetwork(),
			Artifact:       defaultArtifact(),

			GCInterval: time.Minute, GCMaxAllocs: 50, GCDiskUsageThreshold: 80, GCInodeUsageThreshold: 70,
		},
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
