// Package node runs the allocations that the servers assign to one machine.
package node

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/driver/docker"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/logs"
	"github.com/muster/muster/internal/node/network"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/node/taskenv"
	"github.com/muster/muster/internal/node/template"
	"github.com/muster/muster/internal/node/vaulttoken"
	"github.com/muster/muster/internal/node/volumes"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/supervisor"
	"github.com/muster/muster/internal/tmpfs"
)

// A Node is the part of an agent that runs tasks.
type Node struct {
	config      Config
	fingerprint atomic.Pointer[model.Fingerprint]
	host        runner.Host
	supervisor  *supervisor.Client
	engines     []*docker.Driver
	link        *nodelink.Client
	identity    atomic.Pointer[signedIdentity]
	servers     *api.Client        // as the node itself
	vault       *vaulttoken.Keeper // nil unless Vault is enabled
	catalog     catalog
	networks    *network.Manager
	templates   *template.Engine
	volumes     *volumes.Set
	watcher     logs.Watcher
	meter       hostMeter
	logger      *slog.Logger
	ended       chan struct{} // an allocation has
	diskFailing bool          // the state's writer's own

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	wg     sync.WaitGroup
	close  func() error

	describing sync.Mutex // guards meta, and every change of the fingerprint
	meta       Meta

	mu     sync.Mutex
	allocs map[model.ID]*allocation
}

// Start restores the node's state, adopts its tasks, and runs its link in the background.
func Start(config Config) (*Node, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	// Tasks of other users have to pass through, but nobody needs to list it.
	if err := errors.Join(os.MkdirAll(config.AllocDir, 0o711), os.Chmod(config.AllocDir, 0o711)); err != nil {
		return nil, err
	}
	db, records, err := state.Open(config.StateDir, config.Ephemeral)
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, logger: config.Logger, allocs: map[model.ID]*allocation{}, ended: make(chan struct{}, 1)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	config.Link.Region, config.Link.Secret = config.Region, db.Secret
	config.Link.Forgotten = n.retell
	n.link = nodelink.NewClient(config.Link, n)
	n.catalog = n.openCatalog(db.ID)
	n.templates = template.New(config.Template, config.API, n.catalog.templates())
	db.Start(n.report)

	if n.supervisor, err = supervisor.Open(filepath.Join(config.StateDir, "supervisor"), config.Ephemeral, n.logger); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	n.host = runner.Host{
		Env:      taskenv.Host{Node: n.fingerprint.Load, Region: config.Region, Inherited: taskenv.Inherit(config.Denials.EnvDenylist)},
		AllocDir: config.AllocDir, Boot: supervisor.BootID(),
		MaxKillTimeout: config.MaxKillTimeout, KeepBatchLogs: config.KeepBatchLogs, Denials: config.Denials,
		State: db, HasConsul: config.Consul != nil, InTouchUntil: n.link.InTouchUntil, Logger: n.logger,
	}
	for _, open := range []func() error{n.openDrivers, n.openCredentials, n.openNetworks, n.openVolumes} {
		if err := open(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	n.host.GroupHooks, n.host.TaskHooks = n.groupHooks(), n.taskHooks()
	n.meta = newMeta(config.Meta, db.Meta)
	fingerprint, err := n.describe()
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.fingerprint.Store(&fingerprint)
	n.host.Gate = runner.NewGate(fingerprint.Capacity())
	n.wg.Go(func() { n.volumes.Restore(n.ctx) })
	n.restore(records)
	n.wg.Go(func() { n.catalog.run(n.ctx) })
	n.watchEngines()
	n.wg.Go(func() { n.networks.Sweep(n.Holds) })
	n.wg.Go(func() { n.link.Run(n.ctx) })
	if n.vault != nil {
		n.wg.Go(n.resumeVault)
	}
	if config.GC.Interval > 0 {
		n.wg.Go(func() { n.collectGarbage(config.GC) })
	}
	return n, nil
}

// Close ends the node. Its tasks keep running, unless it is ephemeral.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.mu.Lock()
	n.cancel() // under the lock, so that Assign starts nothing more
	n.mu.Unlock()
	n.wg.Wait()
	n.templates.Wait()
	for _, engine := range n.engines {
		engine.Close()
	}
	n.supervisor.Close()
	if n.config.Ephemeral {
		tmpfs.UnmountAll(n.host.AllocDir)
	}
	n.closeNetworks()
	if n.vault != nil {
		n.vault.Close()
	}
	n.watcher.Close()
	return n.host.State.Close()
}

// ID names the node.
func (n *Node) ID() model.ID { return n.host.State.ID }

// Token is what the node shows to the servers' API.
func (n *Node) Token() model.Secret { return model.NodeToken(n.ID(), n.host.State.Secret) }

// Link is the node's link to its servers.
func (n *Node) Link() *nodelink.Client { return n.link }

// Fingerprint describes the node.
func (n *Node) Fingerprint() model.Fingerprint { return *n.fingerprint.Load() }

// report tells the servers what has been stored, so that a crash cannot take back
// what they were told. If the disk fails they are told all the same.
func (n *Node) report(records []*state.Record, err error) {
	if err != nil && !n.diskFailing {
		n.logger.Error("cannot write the node's state; running tasks go on, and new ones fail", "error", err)
	}
	n.diskFailing = err != nil
	n.tell(records)
}

// retell reports every allocation again, to servers whose state has been restored.
func (n *Node) retell() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range n.allocs {
		if !a.removed {
			a.Retell()
		}
	}
}

func (n *Node) tell(records []*state.Record) {
	for _, record := range records {
		n.catalog.list(record)
		if report, news := runner.Report(record); news {
			n.link.Report(report)
		}
	}
}
