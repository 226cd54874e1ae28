package node

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
	"time"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/exec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/artifact"
	"github.com/muster/muster/internal/node/fingerprint"
	"github.com/muster/muster/internal/node/network"
	"github.com/muster/muster/internal/node/template"
	"github.com/muster/muster/internal/node/volumes"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/vault"
)

// Config describes a node.
type Config struct {
	Name, Region, Datacenter, Class, Pool, HTTPAddr string
	HTTPS                                           bool // at HTTPAddr

	StateDir string // the node's own records
	AllocDir string // the allocations' folders
	Meta     map[string]string

	// NetworkInterface gives tasks their address. Without it that of the default route does, or else loopback.
	NetworkInterface string
	PreferIPv6       bool
	HostNetworks     map[string]model.HostNetwork
	// ReservableCores lists those that tasks may reserve, by default all, and ReservedCores those that they may not.
	ReservableCores, ReservedCores string
	// Overrides of what the machine has; 0 measures it.
	CPUTotalCompute, MemoryTotalMB, DiskTotalMB, DiskFreeMB int

	Reserved                                  model.ReservedResources
	MinDynamicPort, MaxDynamicPort, MaxAllocs int
	MaxKillTimeout                            time.Duration

	Denials config.Denials

	Volumes volumes.Config

	GC GC
	// KeepBatchLogs keeps every log file of a batch task, whatever its max_files.
	KeepBatchLogs bool

	RawExec bool // the driver is enabled
	Exec    exec.Settings
	Private []string // the agent's other folders, which exec tasks must not see
	// Engines configures the drivers of containers, by their names.
	Engines map[string]config.Docker
	// Ephemeral ties the tasks to the agent: they end with it, however it ends.
	Ephemeral bool

	// API reaches the agent's own Nomad face, under any host name, and through that the servers.
	API *http.Client
	// Discovery is the same for the Consul face.
	Discovery *http.Client
	// Consul, if set, takes the place of that face for jobs.
	Consul   *consullink.Link
	Template template.Settings
	Artifact artifact.Settings
	// ServeTask takes a connection that a task has made to its API socket.
	ServeTask func(net.Conn)
	Vault     *vault.Client // nil unless it is enabled

	// ServeNative takes a connection that a Connect native task has made to its socket for the Consul face.
	ServeNative func(net.Conn)
	Network     network.Config
	// ServeDNS, if set, answers tasks on a free port of an address, with what a token may see.
	// Consul, unless it is nil, gives the name servers to ask first about the catalog's names.
	ServeDNS func(_ netip.Addr, _ model.Secret, consul func() []string) (port uint16, err error)

	Link   nodelink.Config // the node fills in Region and Secret
	Logger *slog.Logger
}

func (c Config) withDefaults() (_ Config, err error) {
	if c.StateDir == "" || c.AllocDir == "" {
		return c, errors.New("a node needs a folder for its state and one for its allocations")
	}
	c.Region, c.Datacenter, c.Pool = cmp.Or(c.Region, "global"), cmp.Or(c.Datacenter, "dc1"), cmp.Or(c.Pool, model.DefaultPool)
	c.MinDynamicPort, c.MaxDynamicPort = cmp.Or(c.MinDynamicPort, 20000), cmp.Or(c.MaxDynamicPort, 32000)
	c.MaxKillTimeout = cmp.Or(c.MaxKillTimeout, 30*time.Second)
	meta := defaultMeta()
	maps.Copy(meta, c.Meta)
	c.Meta = meta
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Link.Logger = cmp.Or(c.Link.Logger, c.Logger)
	c.AllocDir, err = filepath.Abs(c.AllocDir)
	return c, err
}

// fingerprint adds the configuration to what the machine says of itself.
func (c Config) fingerprint(id model.ID, drivers map[string]driver.Driver) (model.Fingerprint, error) {
	machine, err := fingerprint.Measure(fingerprint.Options{
		AllocDir: c.AllocDir, NetworkInterface: c.NetworkInterface, PreferIPv6: c.PreferIPv6, CPUTotalCompute: c.CPUTotalCompute,
		MemoryTotalMB: c.MemoryTotalMB, DiskTotalMB: c.DiskTotalMB, DiskFreeMB: c.DiskFreeMB,
		HostNetworks: c.HostNetworks, ReservableCores: c.ReservableCores, ReservedCores: c.ReservedCores,
	})
	if err != nil {
		return model.Fingerprint{}, err
	}
	attributes := machine.Attributes
	f := model.Fingerprint{
		ID: id, Name: cmp.Or(c.Name, attributes["unique.hostname"]), Datacenter: c.Datacenter,
		NodeClass: c.Class, NodePool: c.Pool, HTTPAddr: c.HTTPAddr, TLSEnabled: c.HTTPS,
		Drivers:       map[string]model.Driver{},
		NodeResources: machine.Resources, ReservedResources: c.Reserved, NodeMaxAllocs: c.MaxAllocs, HostNetworks: c.HostNetworks,
	}
	f.ReservedResources.CPU.Shares += f.NodeResources.CPU.SharesOf(machine.ReservedCores)
	for name := range c.HostNetworks {
		if _, ok := f.Address(name); !ok {
			c.Logger.Warn("no address of this machine is in a host network, so nothing that asks for it is placed here", "host_network", name)
		}
	}
	f.NodeResources.MinDynamicPort, f.NodeResources.MaxDynamicPort = c.MinDynamicPort, c.MaxDynamicPort
	attributes["cpu.usablecompute"] = strconv.FormatInt(f.Capacity().CPU, 10)
	if c.HTTPAddr != "" {
		attributes["unique.advertise.address"] = c.HTTPAddr
	}
	f.Attributes = model.NewLabels(attributes)
	for name, d := range drivers {
		if c.Denials.Offers(name) {
			f = withDriver(f, name, d.Fingerprint())
		}
	}
	return f, f.Validate()
}
