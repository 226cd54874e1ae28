package node

import (
	"log/slog"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
)

// Config describes a node.
type Config struct {
	Name, Region, Datacenter, Class, Pool, HTTPAddr string

	StateDir string // the node's own records
	AllocDir string // the allocations' folders
	Meta     map[string]string

	// NetworkInterface gives tasks their address. Without it that of the default route does, or else loopback.
	NetworkInterface string
	// Overrides of what the machine has; 0 measures it.
	CPUTotalCompute, MemoryTotalMB, DiskTotalMB, DiskFreeMB int

	Reserved                                  model.ReservedResources
	MinDynamicPort, MaxDynamicPort, MaxAllocs int
	MaxKillTimeout                            time.Duration

	// EnvDenylist names the agent's variables that tasks do not inherit, and
	// UserDenylist the users that they may not ask for. Nil gives Nomad's defaults.
	EnvDenylist, UserDenylist []string

	RawExec bool // the driver is enabled
	// Ephemeral ties the tasks to the agent: they end with it, however it ends.
	Ephemeral bool

	Link   nodelink.Config // the node fills in Region and Secret
	Logger *slog.Logger
}
