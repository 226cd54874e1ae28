// Package cluster keeps a store on a Raft log, looks after the set of servers that
// share it, and runs the leader's work.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
)

const (
	heartbeatTimeout = 300 * time.Millisecond
	// trailingEntries outlast a snapshot, so that a follower a little behind need not fetch it.
	trailingEntries = 4096
)

// Config describes one server.
type Config struct {
	Dir      string
	Address  string       // the RPC address that others reach it at
	Listener net.Listener // of transport.Raft
	// StatusListener is of transport.Status.
	StatusListener net.Listener
	// Gossip lacks only what the folder and the fields above say.
	Gossip gossip.Config
	// Dial makes the connections to other servers.
	Dial transport.Dialer
	// Multiplier stretches Raft's timeouts for slow links.
	Multiplier int
	Compaction Compaction
	Logger     *slog.Logger
}

// Compaction says how much of the log is kept. A field that is 0 has its default.
type Compaction struct {
	MinBacklog      int64 // bytes, below which no snapshot is taken
	TrailingEntries uint64
}

// A Cluster is one server's part in the log.
type Cluster struct {
	Store  *store.Store
	Gossip *gossip.Pool

	config       Config
	timeout      time.Duration // of Raft's heartbeats
	started      time.Time
	disk         *disk
	machine      *machine
	raft         *raft.Raft
	opened       chan struct{} // closed once raft is set
	wire         *wire
	statusClient *http.Client
	libraryLog   hclog.Logger
	complaints   complaints

	budgets      budgets
	writing      *semaphore.Weighted // a write takes one, and a handover all
	admitting    sync.Mutex          // so that no server is added while the format level rises
	verifying    singleflight.Group
	seating      seating
	founding     atomic.Bool
	pilot        atomic.Pointer[pilot] // of the last term in which this server led
	peersChanged chan struct{}

	// interludes takes what must run with the leader's work stopped. That starts afresh afterwards.
	interludes chan func()

	// alive ends on Close, or with the fault that stopped the server as its cause.
	alive   context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
}

// Open recovers the state in the folder. With none there, it starts a cluster or waits to be added to one.
func Open(config Config) (_ *Cluster, err error) {
	c := &Cluster{
		Store: store.New(), config: config, budgets: newBudgets(), peersChanged: make(chan struct{}, 1), interludes: make(chan func()),
		writing: semaphore.NewWeighted(allWrites),
		timeout: heartbeatTimeout * time.Duration(max(1, config.Multiplier)), started: time.Now(), opened: make(chan struct{}),
	}
	c.alive, c.end = context.WithCancelCause(context.Background())
	c.machine, c.statusClient, c.libraryLog = newMachine(c.Store, cmp.Or(config.Compaction.MinBacklog, minBacklog), c.end), c.newStatusClient(), raftLogger(config.Logger)
	if c.disk, err = openDisk(config.Dir, c.libraryLog, c.end); err != nil {
		return nil, err
	}
	c.disk.log.floor = func() uint64 { return c.Store.Snapshot().Floor }
	config.Gossip.Dir, config.Gossip.Logger = config.Dir, config.Logger
	config.Gossip.Self.ID, config.Gossip.Self.RPC = c.ID(), config.Address
	if c.Gossip, err = gossip.Open(config.Gossip); err != nil {
		return nil, errors.Join(err, c.disk.Close())
	}
	c.wire = &wire{
		NetworkTransport: raft.NewNetworkTransportWithLogger(stream{config.Listener, c}, 3, 10*time.Second, c.libraryLog),
		acks:             map[raft.ServerID]ack{},
	}

	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.ShutdownOnRemove = c.disk.serverID, c.libraryLog, false
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = c.timeout, c.timeout, c.timeout
	settings.BatchApplyCh, settings.MaxAppendEntries = true, 256
	settings.TrailingLogs, settings.SnapshotThreshold = cmp.Or(config.Compaction.TrailingEntries, trailingEntries), math.MaxUint64 // see compact
	if err := c.startRaft(settings); err != nil {
		return nil, errors.Join(err, c.wire.Close(), c.Gossip.Close(), c.disk.Close())
	}
	close(c.opened)
	c.observe()
	if len(c.otherVoters()) == 0 {
		c.checkTimeout() // a lone voter elects itself at once
	}
	if config.Gossip.Self.Expect > 1 {
		c.running.Go(c.found)
	}
	c.running.Go(c.serveStatus)
	c.running.Go(c.watchLeader)
	c.running.Go(c.compact)
	c.running.Go(func() {
		<-c.alive.Done()
		_ = c.raft.Shutdown().Error() // always nil
	})
	return c, nil
}

func (c *Cluster) startRaft(settings *raft.Config) (err error) {
	// Raft panics when it cannot read an entry or record its term.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
		if err != nil {
			err = fmt.Errorf("cannot recover the state in %s: %w", c.config.Dir, errors.Join(err, c.machine.unreadable))
		}
	}()
	log, err := raft.NewLogCache(2*settings.MaxAppendEntries, c.disk.log)
	if err != nil {
		return err
	}
	if err := c.recoverQuorum(settings); err != nil {
		return err
	}
	if c.config.Gossip.Self.Expect == 1 {
		alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: c.wire.LocalAddr()}}}
		err = raft.BootstrapCluster(settings, log, c.disk.log, c.disk.snapshots, c.wire, alone)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	c.raft, err = raft.NewRaft(settings, c.machine, log, c.disk.log, c.disk.snapshots, c.wire)
	return err
}

// Fail stops the server for a fault that it cannot work past.
func (c *Cluster) Fail(fault error) { c.end(fault) }

// Stopped is closed when the server has been closed or has met a fault that it cannot work past.
func (c *Cluster) Stopped() <-chan struct{} { return c.alive.Done() }

// Fault is why the server stopped by itself, or nil.
func (c *Cluster) Fault() error {
	if cause := context.Cause(c.alive); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// Close stops the leader's work and the log.
func (c *Cluster) Close() error {
	c.end(nil)
	c.running.Wait()
	c.statusClient.CloseIdleConnections()
	return errors.Join(c.Gossip.Close(), c.raft.Shutdown().Error(), c.disk.Close())
}

// ID is this server's lasting name in the log.
func (c *Cluster) ID() string { return string(c.disk.serverID) }

// Leader is the leader's RPC address, or "" if there is none.
func (c *Cluster) Leader() string {
	address, _ := c.raft.LeaderWithID()
	return string(address)
}

// Stats describes the log, under Raft's own names.
func (c *Cluster) Stats() map[string]string { return c.raft.Stats() }
