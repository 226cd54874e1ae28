package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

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

func defaultClient() Client {
	return Client{
		NodePool:       model.DefaultPool,
		MinDynamicPort: 20000,
		MaxDynamicPort: 32000,
		MaxKillTimeout: 30 * time.Second,
		Network:        defaultNetwork(),
		Artifact:       defaultArtifact(),

		JoinRetryInterval: 30 * time.Second, DrainOnShutdown: Drain{Deadline: time.Hour},

		GCInterval: time.Minute, GCMaxAllocs: 50, GCDiskUsageThreshold: 80, GCInodeUsageThreshold: 70,
	}
}
