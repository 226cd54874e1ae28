// Package network gives allocations networks of their own, and tasks their name servers.
//
// A lease is on disk before anything that it describes is made, so that whatever a crash
// or a reboot interrupts can be undone.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/netns"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/taskenv"
)

const (
	// runDir is in memory, and so ends with the namespaces that are mounted in it.
	runDir = "/var/run/muster/networks"
	// device is an allocation's interface.
	device = "eth0"
	// patience bounds a plugin or an engine that does not answer.
	patience = 2 * time.Minute
)

// Config is the operator's part. The zero value offers only the host's network.
type Config struct {
	Bridge          string
	Subnet, Subnet6 netip.Prefix
	Hairpin         bool
	// Wildcard maps ports on all the machine's addresses, and not only on the one that they were given.
	Wildcard bool

	CNIPath      []string
	CNIConfigDir string

	// ServeDNS has the agent answer tasks on a free port of an address. If it is nil they use the host's servers.
	ServeDNS func(netip.Addr) (port uint16, err error)
}

// A Host is what the node lends.
type Host struct {
	Dir     string // for the leases
	Boot    string
	Drivers map[string]driver.Driver
	Holds   func(alloc model.ID) bool
	Logger  *slog.Logger
}

// A Manager looks after the networks of one node.
type Manager struct {
	config  Config
	host    Host
	bridge  *bridge
	plugins atomic.Pointer[plugins]

	mu     sync.Mutex
	leases map[model.ID]*lease
}

// A Namespace is what Hook shares with later hooks, unless the group is in the host's network.
type Namespace struct {
	Path string
	// Dir is a private folder in memory, which is removed with the namespace.
	Dir string
	// Users keep the network for a moment after its tasks have ended.
	Users *sync.WaitGroup
}

// Open reads the leases and the CNI configuration. It changes nothing on the machine.
func Open(config Config, host Host) (*Manager, error) {
	leases, err := readLeases(host.Dir)
	m := &Manager{config: config, host: host, leases: leases, bridge: newBridge(config, host)}
	m.FindPlugins()
	return m, err
}

// FindPlugins reads the CNI configuration anew.
func (m *Manager) FindPlugins() { m.plugins.Store(new(findPlugins(m.config, m.host.Logger))) }

func (m *Manager) available() bool { return m.config.Bridge != "" && netns.Permitted() }

// Describe adds the modes that the node has to its fingerprint.
func (m *Manager) Describe(f *model.Fingerprint) {
	if !m.available() {
		return
	}
	networks := &f.NodeResources.NodeNetworks
	*networks = append(*networks, model.NodeNetwork{Mode: model.BridgeMode, Device: m.config.Bridge})
	for _, name := range slices.Sorted(maps.Keys(m.plugins.Load().networks)) {
		*networks = append(*networks, model.NodeNetwork{Mode: model.CNIPrefix + name})
	}
	attributes := f.Attributes.Map()
	attributes["nomad.bridge.hairpin_mode"] = fmt.Sprint(m.config.Hairpin)
	// Jobs ask for these plugins to be sure of a bridge, whose work is built in.
	for _, plugin := range []string{"bridge", "firewall", "host-local", "loopback", "portmap"} {
		attributes["plugins.cni.version."+plugin] = "v1.0.0"
	}
	f.Attributes = model.NewLabels(attributes)
}

// Hook is the group hook that makes an allocation's network, or finds it again.
func (m *Manager) Hook(ctx context.Context, s *runner.Scope) error {
	alloc := s.Alloc()
	mode := alloc.TaskGroup().Network().Mode
	if mode == model.HostMode {
		return nil
	}
	env, err := s.Env()
	if err != nil {
		return err
	}
	l, err := m.obtain(ctx, alloc, env)
	users := new(sync.WaitGroup)
	s.Defer(func() {
		if s.Ended() { // before its successor is let in, which may want the same ports
			users.Wait()
			m.Release(alloc.ID)
		}
	})
	if err != nil {
		return fmt.Errorf("cannot set up the %s network: %w", mode, err)
	}
	if mode == model.BridgeMode {
		m.answers() // also for a task that has to be told where to ask
	}
	s.Shape(func(task *driver.Task) { task.Network = &l.Network })
	runner.Share(s, l)
	runner.Share(s, Namespace{Path: l.Network.Namespace, Dir: dirOf(alloc.ID), Users: users})
	if l.Status != (model.NetworkStatus{}) {
		runner.Share(s, services.Addresses{Alloc: cmp.Or(l.Status.Address, l.Status.AddressIPv6), AllocIPv6: l.Status.AddressIPv6})
		s.SetNetwork(l.Status)
	}
	return nil
}

func dirOf(alloc model.ID) string { return filepath.Join(runDir, alloc.String()) }

func ownNamespace(alloc model.ID) string { return filepath.Join(dirOf(alloc), "namespace") }

func (m *Manager) obtain(ctx context.Context, alloc *model.Alloc, env *taskenv.Env) (*lease, error) {
	if !m.available() {
		return nil, errors.New("that needs Linux, and an agent that runs as root")
	}
	old := m.lease(alloc.ID)
	if old != nil && old.intact(m.host.Boot) {
		if old.Mode == model.BridgeMode {
			// The network is there whether or not this works, and its tasks must not leave it.
			if err := m.bridge.restore(old); err != nil {
				m.host.Logger.Warn("cannot check an allocation's place on the bridge", "alloc", alloc.ID, "error", err)
			}
		}
		return old, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if old != nil {
		if err := m.unplug(ctx, old); err != nil {
			return nil, err
		}
	}
	l, err := m.plan(alloc, env)
	if err == nil {
		err = m.keep(*l)
	}
	if err == nil {
		err = m.makeNamespace(ctx, l, alloc)
	}
	if err == nil {
		err = m.plug(ctx, l)
	}
	if err != nil {
		return nil, err
	}
	l.Ready = true
	return l, m.keep(*l)
}

// plan settles all that can be before anything is made.
func (m *Manager) plan(alloc *model.Alloc, env *taskenv.Env) (l *lease, err error) {
	group := alloc.TaskGroup()
	block := group.Network()
	l = &lease{Format: leaseFormat, Alloc: alloc.ID, Boot: m.host.Boot, Mode: block.Mode}
	l.Network.Hostname = cmp.Or(env.Text(block.Hostname), alloc.ID.Short())
	if !model.IsHostname(l.Network.Hostname) {
		return nil, fmt.Errorf("the hostname comes to %.100q, which is not a valid one", l.Network.Hostname)
	}
	for _, task := range group.Tasks {
		if _, owns := m.host.Drivers[task.Driver].(driver.NetworkOwner); owns {
			l.Owner = cmp.Or(l.Owner, task.Driver)
		}
	}
	for port := range alloc.BoundPorts() {
		mapping := mapping{Outside: port.Port, Inside: uint16(port.Inside()), Static: port.Request.Value != 0}
		if !m.config.Wildcard {
			if mapping.IP, err = netip.ParseAddr(port.IP); err != nil {
				return nil, err
			}
		}
		l.Ports = append(l.Ports, mapping)
	}
	if l.Mode != model.BridgeMode && l.Mode != model.NoneMode {
		l.CNI, err = m.plugins.Load().plan(block, env)
	}
	return l, err
}

func (m *Manager) makeNamespace(ctx context.Context, l *lease, alloc *model.Alloc) (err error) {
	if err := errors.Join(os.MkdirAll(runDir, 0o711), os.Mkdir(dirOf(l.Alloc), 0o700)); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if owner, ok := m.host.Drivers[l.Owner].(driver.NetworkOwner); ok {
		l.Network, err = owner.CreateNetwork(ctx, alloc, l.Network.Hostname)
	} else {
		l.Network.Namespace = ownNamespace(l.Alloc)
		err = netns.Create(l.Network.Namespace)
	}
	if err != nil {
		return err
	}
	l.Identity = netns.Identify(l.Network.Namespace)
	return errors.Join(m.keep(*l), netns.Do(l.Network.Namespace, raiseLoopback))
}

func (m *Manager) plug(ctx context.Context, l *lease) error {
	switch {
	case l.CNI != nil:
		return m.plugins.Load().add(ctx, l)
	case l.Mode == model.BridgeMode:
		return m.bridge.attach(l)
	}
	return nil
}

// unplug undoes as much as was done, apart from a driver's namespace.
func (m *Manager) unplug(ctx context.Context, l *lease) (err error) {
	switch {
	case l.CNI != nil:
		err = m.plugins.Load().remove(ctx, l, l.hasNamespace(m.host.Boot))
	case l.Mode == model.BridgeMode:
		err = m.bridge.detach(l.Alloc)
	}
	return errors.Join(err, removeDir(l.Alloc))
}

func removeDir(alloc model.ID) error {
	return errors.Join(netns.Remove(ownNamespace(alloc)), os.RemoveAll(dirOf(alloc)))
}

// Release removes an allocation's network, if it has one. What fails is left to Sweep.
func (m *Manager) Release(alloc model.ID) {
	l := m.lease(alloc)
	if l == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := m.unplug(ctx, l)
	if owner, ok := m.host.Drivers[l.Owner].(driver.NetworkOwner); ok {
		err = errors.Join(err, owner.DestroyNetwork(ctx, alloc))
	}
	if err == nil {
		err = m.forget(alloc)
	}
	if err != nil {
		m.host.Logger.Warn("cannot remove an allocation's network, so that is tried again at the agent's next start", "alloc", alloc, "error", err)
	}
}

// Sweep removes the networks of all allocations but those to keep.
func (m *Manager) Sweep(keep func(alloc model.ID) bool) {
	m.mu.Lock()
	allocs := slices.Collect(maps.Keys(m.leases))
	m.mu.Unlock()
	for _, alloc := range slices.DeleteFunc(allocs, keep) {
		m.Release(alloc)
	}
}

// Close leaves the networks to the tasks that go on. If none does, it leaves nothing.
func (m *Manager) Close(tasksGoOn bool) {
	if !tasksGoOn {
		m.Sweep(func(model.ID) bool { return false })
	}
	if err := m.bridge.close(tasksGoOn); err != nil {
		m.host.Logger.Warn("cannot leave the bridge in good order", "error", err)
	}
}
