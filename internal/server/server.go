// Package server assembles a server: the log, and the controllers that run on its leader.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/backup"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/events"
	"github.com/muster/muster/internal/fleet"
	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/login"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/internal/variables"
	"github.com/muster/muster/internal/vault"
	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/internal/workload/deploy"
	"github.com/muster/muster/internal/workload/pace"
	"github.com/muster/muster/internal/workload/periodic"
	"github.com/muster/muster/internal/workload/revoke"
)

// A Server keeps a region's state, and schedules while it leads.
type Server struct {
	*cluster.Cluster
	Hub  *fleet.Hub
	RPC  *transport.Mux
	Keys *keyring.Ring

	Issuer *identity.Issuer
	Vault  *vault.Client // nil unless it is enabled

	Scheduler  scheduler.Desk
	Scheduling cluster.Switch
	Leases     variables.Leases
	Sessions   kv.Leases
	// Events is nil if the event stream is turned off.
	Events     *events.Broker
	Replicator *replicate.Replicator
	Logins     *login.Desk
	Backups    *backup.Schedule
	// ConsulReplicator copies what Consul's datacenters share.
	ConsulReplicator *replicate.Replicator

	authoritativeRegion string
	regions             *regions
	keeper              *trust.Keeper
	plansInFlight       atomic.Int64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start takes over the listener, which is the server's RPC port.
func Start(cfg *config.Agent, rpc net.Listener, credentials *transport.Credentials, logger *slog.Logger) (*Server, error) {
	return Seams{Dial: credentials.Dial}.Start(cfg, rpc, credentials, logger)
}

// Seams are what a simulation replaces: the ways to the region's other servers, and how soon the log is compacted.
type Seams struct {
	Dial       transport.Dialer
	Gossip     gossip.Transport // nil for the configured ports
	Compaction cluster.Compaction
}

// Start starts a server with these in place.
func (seams Seams) Start(cfg *config.Agent, rpc net.Listener, credentials *transport.Credentials, logger *slog.Logger) (_ *Server, err error) {
	providers, err := keyProviders(cfg.Keyrings)
	if err != nil {
		return nil, errors.Join(err, rpc.Close())
	}
	vaultClient, err := vault.New(cfg.Vault)
	if err != nil {
		return nil, errors.Join(err, rpc.Close())
	}
	admission := transport.Admission{Timeout: cfg.Limits.RPCHandshakeTimeout, MaxPerClient: cfg.Limits.RPCMaxConnsPerClient}
	s := &Server{RPC: transport.NewMux(rpc, credentials, admission), Vault: vaultClient, authoritativeRegion: cfg.Server.AuthoritativeRegion}
	if s.Cluster, err = cluster.Open(cluster.Config{
		Dir: cfg.Server.DataDir, Address: cfg.Advertise.RPC, Listener: s.RPC.Listener(transport.Raft),
		StatusListener: s.RPC.Listener(transport.Status), Gossip: gossipConfig(cfg, seams.Gossip),
		Dial: seams.Dial, Compaction: seams.Compaction, Multiplier: cfg.Server.RaftMultiplier, Logger: logger,
	}); err != nil {
		return nil, errors.Join(err, s.RPC.Close())
	}
	cfg.Ports.Serf = cmp.Or(cfg.Ports.Serf, int(s.Gossip.Self().Port))
	s.regions = &regions{pool: s.Gossip, credentials: credentials, transports: map[string]http.RoundTripper{}, lives: map[string]life{}}
	s.Keys = keyring.New(s.Store, providers, logger)
	s.Issuer = &identity.Issuer{Keys: s.Keys, Region: cfg.Region, URL: cfg.Server.OIDCIssuer, Vault: cfg.Vault.DefaultIdentity}
	s.Hub = fleet.NewHub(fleet.Config{
		Region: cfg.Region, Store: s.Store, Cluster: s.Cluster, DiscoveryOnly: cfg.DiscoveryOnly, Logger: logger,
		Guarded: cfg.ACL.Enabled, DiscoveryGuarded: cfg.Discovery.ACL.Enabled,
		Vet: s.vetting(cfg.Server.ClientIntroduction.Enforcement, logger),
		Heartbeats: fleet.Heartbeats{
			MinTTL: cfg.Server.MinHeartbeatTTL, MaxPerSecond: cfg.Server.MaxHeartbeatsPerSecond,
			Grace: cfg.Server.HeartbeatGrace, FailoverTTL: cfg.Server.FailoverHeartbeatTTL,
		},
	})
	s.Replicator = s.newReplicator(cfg, logger)
	s.Logins = &login.Desk{OwnKey: s.Issuer.Key, Logger: logger}
	s.ConsulReplicator = s.newConsulReplicator(cfg, logger)
	keeper, err := trust.NewKeeper(&cfg.Discovery, cfg.Region == s.AuthoritativeRegion(), s.Store, logger)
	if err != nil {
		return nil, errors.Join(err, s.RPC.Close(), s.Cluster.Close())
	}
	if s.Backups, err = backup.New(cfg, s.Cluster, logger); err != nil {
		return nil, errors.Join(err, s.RPC.Close(), s.Cluster.Close())
	}
	s.keeper = keeper
	feed := s.Store.Follow() // from before this server can write
	s.Lead(cluster.Duties{
		Prepare: func(ctx context.Context, log store.Writer) error {
			return errors.Join(s.found(ctx, log, cfg), s.trackVersions(ctx, log, cfg.Server), s.syncServers(ctx, log), s.guardServiceNames(ctx, log, cfg),
				s.dropRestore(ctx, log), keeper.Prepare(ctx, log))
		},
		Controllers: []cluster.Controller{
			s.announce(cfg),
			forScheduler(cfg, s.replicating(cfg.ACL.Enabled)),
			together(s.trustControllers(keeper, &cfg.Discovery)),
			s.Hub.Run,
			s.followServers,
			s.Backups.Run,
			s.Sessions.Keeper(s.Store),
			kv.Sweeper(s.Store),
			workload.Step(store.ReapAfter(cfg.Consul.ReconnectTimeout)).On(s.Store),
			s.keepKeys(cfg.Server),
			func(ctx context.Context, log store.Writer) error { return s.Leases.Expire(ctx, s.Store, log) },
			workload.Step(deploy.Step).On(s.Store),
			workload.Step(pace.Step).On(s.Store),
			workload.Step(revoke.Expire).On(s.Store),
			revoke.Revoker{Store: s.Store, Vault: vaultClient, Sign: s.Issuer.ForServers, Logger: logger}.Run,
			forScheduler(cfg, s.Scheduling.Governing(func(ctx context.Context, log store.Writer) error {
				return s.Scheduler.Run(ctx, s.Store, planLog{log, &s.plansInFlight})
			})),
			func(ctx context.Context, log store.Writer) error { return periodic.Run(ctx, s.Store, log, logger) },
			func(ctx context.Context, log store.Writer) error { return s.collect(ctx, log, cfg.Server) },
		},
	})

	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.startEvents(ctx, feed, cfg.Server)
	s.unwrapKeys(ctx, providers, logger)
	s.running.Go(func() {
		for links := s.RPC.Listener(transport.NodeLink); ; {
			conn, err := links.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.Hub.Admit(ctx, conn) })
		}
	})
	s.running.Go(func() { s.regions.run(ctx) })
	if err := s.join(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// forScheduler leaves a controller out under the name consul.
func forScheduler(cfg *config.Agent, control cluster.Controller) cluster.Controller {
	if cfg.DiscoveryOnly {
		return func(context.Context, store.Writer) error { return nil }
	}
	return control
}

// found gives a new cluster its first rows.
func (s *Server) found(ctx context.Context, log store.Writer, cfg *config.Agent) error {
	if store.Cluster.Get(s.Store.Snapshot()) != nil {
		return nil
	}
	found := store.Found{Region: cfg.Region, Scheduler: cfg.Server.DefaultSchedulerConfig.Model(), Autopilot: cfg.Autopilot.Model()}
	_, err := log.Write(ctx, &found)
	return err
}

// State is the server's store.
func (s *Server) State() *store.Store { return s.Store }

// Close stops the server.
func (s *Server) Close() error {
	s.stop()
	err := errors.Join(s.RPC.Close(), s.Cluster.Close())
	s.running.Wait()
	return err
}
