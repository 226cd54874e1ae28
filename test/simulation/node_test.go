package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/transport"
)

// A nodeMachine holds the real link, and in place of a node's runners has tasks that only take time.
// They go on while its agent is dead, and the next agent finds their records, as on a real node.
type nodeMachine struct {
	w           *world
	ip          netip.Addr
	fingerprint model.Fingerprint
	stop        func()

	mu      sync.Mutex
	random  *rand.Rand
	link    *nodelink.Client // nil while the agent is dead
	records map[model.ID]*record
	started map[model.ID]bool // for the checks alone
}

type record struct {
	alloc  *model.Alloc
	status model.ClientStatus
	warm   bool // it has run for long enough to be healthy
}

func (w *world) addNode(memoryMB int64) *nodeMachine {
	n := byte(len(w.nodes) + 1)
	m := &nodeMachine{w: w, ip: netip.AddrFrom4([4]byte{127, 0, 2, n}), random: w.fork(), records: map[model.ID]*record{}, started: map[model.ID]bool{}}
	m.fingerprint = model.Fingerprint{
		ID: model.ID{n}, Name: fmt.Sprint("n", n), Datacenter: "dc1", NodePool: model.DefaultPool,
		Drivers: map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}},
		NodeResources: model.NodeResources{
			CPU:    model.NodeCPU{Shares: 4 * memoryMB, TotalCores: 1, Cores: []uint16{0}},
			Memory: model.Memory{MemoryMB: memoryMB}, Disk: model.Disk{DiskMB: 1 << 20},
			NodeNetworks:   []model.NodeNetwork{{Addresses: []model.NodeAddress{{Alias: model.DefaultHostNetwork, Address: m.ip.String()}}}},
			MinDynamicPort: 9000, MaxDynamicPort: 9000 + int(memoryMB)/200,
		},
	}
	w.nodes = append(w.nodes, m)
	return m
}

func (m *nodeMachine) String() string                 { return m.fingerprint.Name }
func (m *nodeMachine) address() netip.Addr            { return m.ip }
func (m *nodeMachine) Fingerprint() model.Fingerprint { return m.fingerprint }

func (m *nodeMachine) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link != nil {
		return
	}
	p := &process{network: m.w.network, ip: m.ip}
	config := nodelink.Config{
		Secret: model.Secret(m.String()), Logger: m.w.logger(m.String()),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return p.dialRPC(ctx, address, transport.NodeLink)
		},
	}
	for _, s := range m.w.servers {
		config.Servers = append(config.Servers, s.rpc())
	}
	link := nodelink.NewClient(config, m)
	m.link = link
	for _, r := range m.records {
		m.report(r)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { link.Run(ctx) })
	m.stop = func() {
		p.kill()
		cancel()
		running.Wait()
	}
}

func (m *nodeMachine) crash() {
	m.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.link = nil
}

func (m *nodeMachine) Held() (held []nodelink.Held) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, r := range m.records {
		held = append(held, nodelink.Held{ID: id, Index: r.alloc.AllocModifyIndex})
	}
	return held
}

func (m *nodeMachine) Assign(allocs []*model.Alloc, removed []model.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, alloc := range allocs {
		r := m.records[alloc.ID]
		switch {
		case r == nil && alloc.Status.Terminal():
			continue
		case r == nil:
			r = &record{status: model.AllocRunning}
			if m.records[alloc.ID] = r; alloc.Live() {
				m.run(r, alloc)
			}
		case alloc.AllocModifyIndex < r.alloc.AllocModifyIndex:
			m.w.violated(nodeMisled, "%s has %s as of index %d, and is given it as of %d", m, alloc.Name(), r.alloc.AllocModifyIndex, alloc.AllocModifyIndex)
		}
		if r.alloc = alloc; !alloc.Live() && !r.status.Terminal() {
			r.status = model.AllocComplete
		}
		m.report(r)
	}
	for _, id := range removed {
		if r := m.records[id]; r != nil && !r.status.Terminal() && m.w.checker.wanted(id) {
			m.w.violated(nodeMisled, "%s is told to remove %s, which should run", m, r.alloc.Name())
		}
		delete(m.records, id)
	}
}

func (m *nodeMachine) run(r *record, alloc *model.Alloc) {
	if m.started[alloc.ID] {
		m.w.violated(workRepeated, "%s starts %s (%s) for the second time", m, alloc.Name(), alloc.ID.Short())
	}
	m.started[alloc.ID] = true
	takes := time.Duration(m.random.Int64N(int64(time.Second)))
	m.after(takes, r, func() { r.warm = true })
	if alloc.Job.Type.Finite() {
		m.after(6*takes, r, func() { r.status = model.AllocComplete })
	}
}

// after changes a record later, if its task still runs.
func (m *nodeMachine) after(d time.Duration, r *record, change func()) {
	time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.records[r.alloc.ID] == r && !r.status.Terminal() {
			change()
			m.report(r)
		}
	})
}

// failTask has one of the running tasks fail for good.
func (m *nodeMachine) failTask() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.records {
		if !r.status.Terminal() {
			r.status = model.AllocFailed
			m.report(r)
			return
		}
	}
}

// collect forgets the allocations whose end the servers have stored.
func (m *nodeMachine) collect() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, r := range m.records {
		if m.link != nil && r.status.Terminal() && !m.link.Pending(id) {
			delete(m.records, id)
		}
	}
}

func (m *nodeMachine) running() map[model.ID]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ids := map[model.ID]bool{}
	for id, r := range m.records {
		if !r.status.Terminal() {
			ids[id] = true
		}
	}
	return ids
}

// report names the services even of a task that has ended, so that nothing rests on a node to withdraw them.
func (m *nodeMachine) report(r *record) {
	if m.link == nil {
		return
	}
	report := model.AllocReport{ID: r.alloc.ID, Status: r.status, Deployment: r.alloc.Deployment}
	if _, judged := r.alloc.HealthRule(); judged && r.status == model.AllocFailed {
		report.Health = model.Unhealthy
	} else if judged && r.warm {
		report.Health = model.Healthy
	}
	for _, service := range r.alloc.TaskGroup().Services {
		report.Services = append(report.Services, model.Registration{Name: service.Name, Provider: model.Provider(service.Provider), Address: m.ip.String()})
	}
	m.link.Report(report)
}
