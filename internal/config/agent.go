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

	"github.com/muster/muster/internal/model"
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

// Server configures the part that keeps state and schedules.
type Server struct {
	// Keeps the cluster's state.
	Enabled bool `setting:"enabled"`
	// How many servers form a new cluster. Without it, a new server waits to be added to one.
	BootstrapExpect int `setting:"bootstrap_expect"`
	// Where the log is kept; by default `server` in `data_dir`.
	DataDir string `setting:"data_dir"`
	// How late a node's heartbeat may be.
	HeartbeatGrace time.Duration `setting:"heartbeat_grace"`
	// The shortest time that a node has between heartbeats.
	MinHeartbeatTTL time.Duration `setting:"min_heartbeat_ttl"`
	// Lengthens that time in a large fleet.
	MaxHeartbeatsPerSecond float64 `setting:"max_heartbeats_per_second"`
	// How long nodes have to reach a new leader.
	FailoverHeartbeatTTL time.Duration `setting:"failover_heartbeat_ttl"`
	// Scales Raft's timeouts, up to 10.
	RaftMultiplier int `setting:"raft_multiplier"`
	// The largest job source that is kept; 0 keeps none.
	JobMaxSourceSize int `setting:"job_max_source_size,zero,bytes"`
	// The URL that identities name as their issuer. It turns on OIDC discovery.
	OIDCIssuer             string    `setting:"oidc_issuer"`
	DefaultSchedulerConfig Scheduler `setting:"default_scheduler_config"`
	JobLimits

	// The region that holds what all regions share; by default its own.
	AuthoritativeRegion string `setting:"authoritative_region"`
	// The first gossip key.
	Encrypt model.Secret `setting:"encrypt" json:"-"`
	// Gossip addresses, one of which has to answer for the agent to start.
	StartJoin []string `setting:"start_join|server_join.start_join"`
	// Gossip addresses to try until a server answers. There is no cloud discovery.
	RetryJoin []string `setting:"retry_join|server_join.retry_join"`
	// The time between those tries.
	RetryInterval time.Duration `setting:"retry_interval|server_join.retry_interval"`
	// The retries after which the agent stops; 0 is no limit.
	RetryMax int `setting:"retry_max|server_join.retry_max"`
	// Looks for the old cluster even after leaving it.
	RejoinAfterLeave bool `setting:"rejoin_after_leave"`
	// Keeps a copy of the log, and takes no part in elections.
	NonVotingServer bool `setting:"non_voting_server"`
	// The server's zone, for autopilot's redundancy zones.
	RedundancyZone string `setting:"redundancy_zone"`
	// The version that autopilot goes by with `enable_custom_upgrades`.
	UpgradeVersion string `setting:"upgrade_version"`

	// How many versions of a job are kept.
	JobTrackedVersions int `setting:"job_tracked_versions"`
	// How often garbage of every kind is collected.
	JobGCInterval time.Duration `setting:"job_gc_interval"`
	// How long a dead job is kept.
	JobGCThreshold time.Duration `setting:"job_gc_threshold,zero"`
	// How long finished evaluations and their allocations are kept.
	EvalGCThreshold time.Duration `setting:"eval_gc_threshold,zero"`
	// The same, for batch and sysbatch jobs.
	BatchEvalGCThreshold time.Duration `setting:"batch_eval_gc_threshold,zero"`
	// How long a finished deployment is kept.
	DeploymentGCThreshold time.Duration `setting:"deployment_gc_threshold,zero"`
	// How long a node that is down is kept.
	NodeGCThreshold time.Duration `setting:"node_gc_threshold,zero"`
	// How long a token that has expired is kept.
	ACLTokenGCThreshold time.Duration `setting:"acl_token_gc_threshold,zero"`

	ClientIntroduction Introduction `setting:"client_introduction"`

	// The age at which the root key is replaced.
	RootKeyRotationThreshold time.Duration `setting:"root_key_rotation_threshold"`
	// How long a retired root key is kept at least.
	RootKeyGCThreshold time.Duration `setting:"root_key_gc_threshold,zero"`
	// How often root keys are looked at.
	RootKeyGCInterval time.Duration `setting:"root_key_gc_interval"`

	// Serves the event stream.
	EnableEventBroker bool `setting:"enable_event_broker,zero"`
	// How many writes' events are kept to resume from.
	EventBufferSize int    `setting:"event_buffer_size,zero"`
	Search          Search `setting:"search"`
}

// Search bounds fuzzy searches.
type Search struct {
	// Allows fuzzy searches.
	FuzzyEnabled bool `setting:"fuzzy_enabled,zero"`
	// The most objects of each kind that a fuzzy search looks at.
	LimitQuery int `setting:"limit_query"`
	// The most matches that it returns.
	LimitResults int `setting:"limit_results"`
	// The shortest text that it takes.
	MinTermLength int `setting:"min_term_length"`
}

// Client configures the part that runs tasks.
type Client struct {
	// The introduction token that a new node registers with.
	IntroToken model.Secret `setting:"intro_token" json:"-"`

	// Runs tasks.
	Enabled bool `setting:"enabled"`
	// The servers' RPC addresses; the port defaults to 4647. There is no cloud discovery.
	Servers []string `setting:"servers|server_join.retry_join"`
	// Where the node's records are kept; by default `client` in `data_dir`.
	StateDir string `setting:"state_dir"`
	// Where allocations' folders are; by default `alloc` in `data_dir`.
	AllocDir string `setting:"alloc_dir"`
	// A label for constraints.
	NodeClass string `setting:"node_class"`
	// The pool that the node is in.
	NodePool string `setting:"node_pool"`
	// Labels for constraints.
	Meta map[string]string `setting:"meta"`
	// Gives tasks their address; by default that of the default route does.
	NetworkInterface string `setting:"network_interface"`
	// The kind of address that tasks get if there are both: "ipv4", as by default, or "ipv6".
	PreferredAddressFamily string `setting:"preferred_address_family"`
	// The machine's MHz, in place of what is measured.
	CPUTotalCompute int `setting:"cpu_total_compute" json:"CpuCompute"`
	// The machine's memory, in place of what is measured.
	MemoryTotalMB int `setting:"memory_total_mb" json:"MemoryMB"`
	// The disk's size, in place of what is measured.
	DiskTotalMB int `setting:"disk_total_mb"`
	// The disk that allocations may have, in place of its size.
	DiskFreeMB int      `setting:"disk_free_mb"`
	Reserved   Reserved `setting:"reserved"`
	// The lowest port that is handed out.
	MinDynamicPort int `setting:"min_dynamic_port"`
	// The highest port that is handed out.
	MaxDynamicPort int `setting:"max_dynamic_port"`
	// The most allocations that the node takes; 0 is no limit.
	NodeMaxAllocs int `setting:"node_max_allocs"`
	// Caps a task's `kill_timeout`.
	MaxKillTimeout time.Duration `setting:"max_kill_timeout"`
	// The cores that tasks may reserve, like "2-7"; by default all that the agent may use.
	ReservableCores string `setting:"reservable_cores"`

	// Refuses `alloc exec` and actions.
	DisableRemoteExec bool `setting:"disable_remote_exec"`

	// `host_network "NAME" { cidr, interface, reserved_ports }` names addresses for a port's `host_network`.
	HostNetworks map[string]model.HostNetwork `setting:"host_network"`

	// `host_volume "NAME" { path, read_only }` is a path that jobs may mount.
	HostVolumes map[string]model.NodeVolume `setting:"host_volume"`
	// Where dynamic volumes are made; by default `host_volumes` in `data_dir`.
	HostVolumesDir string `setting:"host_volumes_dir"`
	// Where their plugins are; by default `host_volume_plugins` in `data_dir`.
	HostVolumePluginDir string `setting:"host_volume_plugin_dir"`
	Network
	Template Template `setting:"template"`
	Artifact Artifact `setting:"artifact"`

	// How often the disk's use is looked at.
	GCInterval time.Duration `setting:"gc_interval"`
	// How many ended allocations keep their folders. Nomad counts running ones too.
	GCMaxAllocs int `setting:"gc_max_allocs"`
	// The percentage of the disk in use above which ended allocations go.
	GCDiskUsageThreshold float64 `setting:"gc_disk_usage_threshold"`
	// The same, for inodes.
	GCInodeUsageThreshold float64 `setting:"gc_inode_usage_threshold"`
	KeepBatchLogs         bool    `json:"-"` // for `up`, whose reader may be slower than the task

	// The agent stops if no server has answered after this many intervals; 0 is no limit.
	JoinRetryMax int `setting:"server_join.retry_max"`
	// The length of those intervals. The node tries every few seconds meanwhile.
	JoinRetryInterval time.Duration `setting:"server_join.retry_interval"`
	DrainOnShutdown   Drain         `setting:"drain_on_shutdown"`
}

// Drain has a node that is told to leave move its allocations elsewhere first.
type Drain struct {
	Enabled bool // the block is there
	// When the allocations that have not moved are stopped.
	Deadline time.Duration `setting:"deadline"`
	// Stops them all at once.
	Force bool `setting:"force,zero"`
	// Leaves system jobs running.
	IgnoreSystemJobs bool `setting:"ignore_system_jobs,zero"`
}

// Reserved is the part of a machine that tasks may not have.
type Reserved struct {
	// MHz that tasks may not have.
	CPU int64 `setting:"cpu"`
	// MiB of memory that tasks may not have.
	MemoryMB int64 `setting:"memory"`
	// MiB of disk that tasks may not have.
	DiskMB int64 `setting:"disk"`
	// Cores that tasks may not have, like "0-1". Their MHz add to `cpu`.
	Cores string `setting:"cores"`
	// Ports that tasks may not have, like "22,8500-8600".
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
		Server: Server{
			RetryInterval:          5 * time.Second,
			HeartbeatGrace:         10 * time.Second,
			MinHeartbeatTTL:        10 * time.Second,
			MaxHeartbeatsPerSecond: 50,
			FailoverHeartbeatTTL:   5 * time.Minute,
			RaftMultiplier:         1,
			JobMaxSourceSize:       1 << 20,
			DefaultSchedulerConfig: defaultScheduler(),
			JobLimits:              JobLimits{JobDefaultPriority: 50, JobMaxPriority: 100, JobMaxCount: model.MaxCount},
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

			JoinRetryInterval: 30 * time.Second, DrainOnShutdown: Drain{Deadline: time.Hour},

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
