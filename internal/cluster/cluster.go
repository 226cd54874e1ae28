// Package cluster keeps a store on a Raft log, and runs the leader's work.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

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
	// Credentials make the connections to other servers.
	Credentials *transport.Credentials
	// Multiplier stretches Raft's timeouts for slow links.
	Multiplier int
	Logger     *slog.Logger
}

// A Cluster is one server's part in the log.
type Cluster struct {
	Store *store.Store

	config    Config
	disk      *disk
	machine   *machine
	raft      *raft.Raft
	transport *raft.NetworkTransport
	budgets   budgets
	seat      seat

	// interludes takes what must run with the leader's work stopped. That starts afresh afterwards.
	interludes chan func()

	// alive ends on Close, or with the fault that stopped the server as its cause.
	alive   context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
}

// Open recovers the state in the folder, or starts a cluster of one there.
func Open(config Config) (_ *Cluster, err error) {
	c := &Cluster{Store: store.New(), config: config, budgets: newBudgets(), interludes: make(chan func())}
	c.alive, c.end = context.WithCancelCause(context.Background())
	c.machine = newMachine(c.Store, c.end)
	logger := raftLogger(config.Logger)
	if c.disk, err = openDisk(config.Dir, logger, c.end); err != nil {
		return nil, err
	}
	c.disk.log.floor = func() uint64 { return c.Store.Snapshot().Floor }
	c.transport = raft.NewNetworkTransportWithLogger(stream{config.Listener, config.Address, config.Credentials}, 3, 10*time.Second, logger)

	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger = c.disk.serverID, logger
	timeout := heartbeatTimeout * time.Duration(max(1, config.Multiplier))
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = 2*timeout, 2*timeout, timeout
	settings.BatchApplyCh, settings.MaxAppendEntries = true, 256
	settings.TrailingLogs, settings.SnapshotThreshold = trailingEntries, math.MaxUint64 // see compact
	if err := c.startRaft(settings); err != nil {
		return nil, errors.Join(err, c.transport.Close(), c.disk.Close())
	}
	// Lowering the timeout makes Raft look at it now, so a lone voter elects itself at once.
	if err := c.raft.ReloadConfig(raft.ReloadableConfig{
		HeartbeatTimeout: timeout, ElectionTimeout: timeout,
		TrailingLogs: settings.TrailingLogs, SnapshotThreshold: settings.SnapshotThreshold, SnapshotInterval: settings.SnapshotInterval,
	}); err != nil {
		return nil, errors.Join(err, c.Close())
	}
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
	alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: c.transport.LocalAddr()}}}
	err = raft.BootstrapCluster(settings, log, c.disk.log, c.disk.snapshots, c.transport, alone)
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return err
	}
	c.raft, err = raft.NewRaft(settings, c.machine, log, c.disk.log, c.disk.snapshots, c.transport)
	return err
}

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
	return errors.Join(c.raft.Shutdown().Error(), c.disk.Close())
}

// ID is this server's lasting name in the log.
func (c *Cluster) ID() string { return string(c.disk.serverID) }

// Leader is the leader's RPC address, or "" if there is none.
func (c *Cluster) Leader() string {
	address, _ := c.raft.LeaderWithID()
	return string(address)
}

// Peers lists the RPC addresses of the servers.
func (c *Cluster) Peers() []string {
	addresses := []string{}
	for _, server := range c.raft.GetConfiguration().Configuration().Servers {
		addresses = append(addresses, string(server.Address))
	}
	return addresses
}

// Stats describes the log, under Raft's own names.
func (c *Cluster) Stats() map[string]string { return c.raft.Stats() }

// A stream is Raft's share of the RPC port.
type stream struct {
	net.Listener
	advertised  string
	credentials *transport.Credentials
}

func (s stream) Addr() net.Addr  { return s }
func (s stream) Network() string { return "tcp" }
func (s stream) String() string  { return s.advertised }

func (s stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.credentials.Dial(ctx, string(address), transport.Raft)
}
