// Package agent assembles one running muster: a server, a node or both, behind the HTTP API.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/driver/exec"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/artifact"
	"github.com/muster/muster/internal/node/template"
	"github.com/muster/muster/internal/node/volumes"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/telemetry"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/vault"
)

// An Agent is a running muster.
type Agent struct {
	config    *config.Agent
	logger    *slog.Logger
	server    *server.Server // nil on a node alone
	node      *node.Node     // nil on a server alone
	member    *member.Client // nil unless it is a client under the name consul
	discovery discovery
	ui        *ui.UI
	consul    *consullink.Link // nil unless jobs use a Consul outside muster
	// credentials make every connection to another agent.
	credentials *transport.Credentials
	// inward takes the calls that the agent's own parts make on its faces.
	inward *transport.Queue
	// fromTasks takes the connections to the tasks' API sockets.
	fromTasks *transport.Queue
	door      overload.Door
	url       string
	failed    chan error
	undo      []func() error // what Close does, last first

	reloading sync.Mutex
	running   bool                         // under reloading
	loaded    atomic.Pointer[config.Agent] // as last read; only the settings that reload may be taken from it

	vault       *vault.Client // the node's; may be nil
	serversACLs serversACLs

	log     *telemetry.Log
	metrics *telemetry.Metrics
	audit   *audit.Log // nil unless it keeps one

	own      *transport.Credentials     // the user's certificates, for HTTPS or as credentials
	keeper   *pki.Keeper                // nil unless the cluster issues the certificates
	founding bool                       // this start has made the cluster's CA
	tls      atomic.Pointer[config.TLS] // as last loaded
}

// Start starts what the configuration asks for, and fills in its folders and ports.
// The context bounds only the wait to join a cluster.
func Start(ctx context.Context, cfg *config.Agent, logOutput io.Writer) (*Agent, error) {
	paceCollector()
	notifySocket() // before any child can inherit it
	if err := Validate(cfg); err != nil {
		return nil, err
	}
	log, err := telemetry.OpenLog(logOutput, cfg.Logging)
	if err != nil {
		return nil, err
	}
	a := &Agent{config: cfg, log: log, logger: log.Logger(), failed: make(chan error, 1), undo: []func() error{log.Close}}
	a.loaded.Store(cfg)
	a.reloading.Lock() // an early reload waits
	if err = a.start(ctx); err == nil {
		a.running = true
		a.notify("READY=1")
	}
	if a.reloading.Unlock(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *Agent) start(ctx context.Context) error {
	cfg := a.config
	if err := a.claimFolders(); err != nil {
		return err
	}
	if err := a.secure(ctx); err != nil {
		return err
	}
	public, err := a.listenForScheduler()
	if err != nil {
		return err
	}
	if a.consul, err = consullink.New(cfg.ConsulAgent, a.logger); err != nil {
		return err
	}
	if err := a.openAgentTokens(); err != nil {
		return err
	}
	if err := a.listenForDiscovery(); err != nil {
		return err
	}
	if err := a.startMetrics(); err != nil {
		return err
	}
	if err := a.openAudit(); err != nil {
		return err
	}
	a.inward = transport.NewQueue(new(net.TCPAddr))
	a.undo = append(a.undo, a.inward.Close)
	servers := cfg.Client.Servers
	if cfg.Server.Enabled {
		rpc, err := a.listen(cfg.Addresses.RPC, &cfg.Ports.RPC, &cfg.Advertise.RPC)
		if err != nil {
			return fmt.Errorf("cannot serve RPC: %w", err)
		}
		if err := a.startServer(rpc); err != nil {
			return err
		}
		servers = append(slices.Clip(servers), reachable(rpc))
	}
	calls := transport.NewQueue(a.inward.Addr())
	if cfg.Client.Enabled {
		if err := a.startNode(servers, calls); err != nil {
			return err
		}
	}
	if cfg.DiscoveryOnly && !cfg.Server.Enabled {
		if err := a.startMember(ctx); err != nil {
			return err
		}
	}
	if a.keeper != nil {
		a.stayEnrolled()
	}
	if err := a.serveHTTP(public, calls); err != nil {
		return err
	}
	if a.founding {
		if err := a.issueFirstTokens(ctx); err != nil {
			return fmt.Errorf("cannot issue the cluster's first tokens: %w", err)
		}
	}
	if a.server != nil { // first of all, while requests can still be passed on
		a.undo = append(a.undo, func() error { a.server.StepDown(); return nil })
	}
	if err := errors.Join(a.serveDNS(a.discovery.api), a.writePID()); err != nil {
		return err
	}
	a.meetThroughConsul()
	return a.startWatches()
}

// listenForScheduler opens the port of Nomad's API on each of its addresses, of which there are none under the name consul.
func (a *Agent) listenForScheduler() (listeners []net.Listener, _ error) {
	cfg := a.config
	if cfg.DiscoveryOnly {
		return nil, nil
	}
	for _, ip := range append([]string{cfg.Addresses.HTTP}, cfg.MoreHTTP...) {
		public, err := a.listen(ip, &cfg.Ports.HTTP, &cfg.Advertise.HTTP)
		if err != nil {
			return nil, fmt.Errorf("cannot serve HTTP: %w", err)
		}
		url := "http://" + reachable(public)
		if cfg.TLS.HTTP {
			url, public = "https://"+reachable(public), a.own.HTTPS(public, cfg.TLS.VerifyHTTPSClient)
		}
		a.url, listeners = cmp.Or(a.url, url), append(listeners, public)
	}
	return listeners, nil
}

// listen binds a port, and records in the configuration which it got.
func (a *Agent) listen(ip string, port *int, advertise *string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(*port)))
	if err != nil {
		return nil, err
	}
	a.undo = append(a.undo, func() error { _ = listener.Close(); return nil }) // its server may have done so
	*port = listener.Addr().(*net.TCPAddr).Port
	if _, _, err := net.SplitHostPort(*advertise); err != nil {
		*advertise = net.JoinHostPort(*advertise, strconv.Itoa(*port))
	}
	return listener, nil
}

// reachable is the address at which this machine reaches its own listener.
func reachable(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

func (a *Agent) startServer(rpc net.Listener) (err error) {
	if a.server, err = server.Start(a.config, rpc, a.credentials, a.logger); err != nil {
		return err
	}
	a.undo = append(a.undo, a.server.Close)
	a.discovery.tokens.OnChange(func() { a.server.ConsulReplicator.SetToken(a.discovery.tokens.Replication()) })
	if a.metrics.Add(a.server.Backups.Gauges); !a.config.DiscoveryOnly {
		a.metrics.Add(a.server.Gauges)
	}
	go func() {
		<-a.server.Stopped()
		if fault := a.server.Fault(); fault != nil {
			a.fail(fault)
		}
	}()
	return nil
}

func (a *Agent) startNode(servers []string, calls *transport.Queue) (err error) {
	cfg, client := a.config, a.config.Client
	if a.vault, err = vault.New(cfg.Vault); err != nil {
		return err
	}
	a.fromTasks, a.discovery.fromNatives = transport.NewQueue(calls.Addr()), transport.NewQueue(calls.Addr())
	a.serversACLs.recall(client.StateDir)
	a.node, err = node.Start(node.Config{
		Name: cfg.Name, Region: cfg.Region, Datacenter: cfg.Datacenter, Class: client.NodeClass, Pool: client.NodePool,
		HTTPAddr: cfg.Advertise.HTTP, HTTPS: cfg.TLS.HTTP, StateDir: client.StateDir, AllocDir: client.AllocDir,
		Meta: client.Meta, NetworkInterface: client.NetworkInterface,
		CPUTotalCompute: client.CPUTotalCompute, MemoryTotalMB: client.MemoryTotalMB,
		DiskTotalMB: client.DiskTotalMB, DiskFreeMB: client.DiskFreeMB, Reserved: client.Reserved.Resources(),
		MinDynamicPort: client.MinDynamicPort, MaxDynamicPort: client.MaxDynamicPort,
		MaxAllocs: client.NodeMaxAllocs, MaxKillTimeout: client.MaxKillTimeout,
		HostNetworks: client.HostNetworks, ReservableCores: client.ReservableCores, ReservedCores: client.Reserved.Cores,
		Volumes:       volumes.Config{Static: client.HostVolumes, Dir: client.HostVolumesDir, PluginDir: client.HostVolumePluginDir},
		KeepBatchLogs: client.KeepBatchLogs,
		GC: node.GC{
			Interval: client.GCInterval, MaxAllocs: client.GCMaxAllocs,
			DiskThreshold: client.GCDiskUsageThreshold, InodeThreshold: client.GCInodeUsageThreshold,
		},
		Denials: cfg.Denials, PreferIPv6: client.PreferredAddressFamily == "ipv6",
		Exec: exec.Settings(cfg.Exec), Private: []string{cfg.DataDir, cfg.Server.DataDir},
		RawExec: cfg.RawExec, Ephemeral: cfg.DevMode, API: a.client(nomadapi.FaceName), Logger: a.logger,
		Engines:   map[string]config.Docker{"docker": cfg.Docker, "podman": cfg.Podman},
		Discovery: a.client(consulapi.FaceName), Template: template.Settings(client.Template), Artifact: artifact.Settings(client.Artifact),
		Consul: a.consul, Vault: a.vault, ServeTask: a.fromTasks.Push,
		Network: a.networkConfig(), ServeDNS: a.taskDNS(), ServeNative: a.discovery.fromNatives.Push,
		Link: nodelink.Config{
			Servers: servers, IntroToken: a.introduction, Serve: calls.Push, Learn: a.rememberServers, Guard: a.followACLs, Logger: a.logger,
			Dial: func(ctx context.Context, address string) (net.Conn, error) {
				return a.credentials.Dial(ctx, address, transport.NodeLink)
			},
		},
	})
	if err == nil {
		a.undo = append(a.undo, a.node.Close, calls.Close, a.fromTasks.Close, a.discovery.fromNatives.Close)
		a.limitJoining()
		a.metrics.Add(a.node.Gauges)
		if cfg.Telemetry.PublishNodeMetrics {
			a.metrics.Add(a.node.HostGauges)
		}
		if cfg.Telemetry.PublishAllocationMetrics {
			a.metrics.Add(a.node.AllocGauges)
		}
	}
	return err
}

// URL is where this machine reaches Nomad's HTTP API, or "" under the name consul.
func (a *Agent) URL() string { return a.url }

// Founded reports whether this start has made a cluster, and left its first tokens.
func (a *Agent) Founded() bool { return a.founding }

// Logger is the agent's log.
func (a *Agent) Logger() *slog.Logger { return a.logger }

// Failed delivers a fault that the agent cannot work past, such as a full disk, or else ErrLeft.
func (a *Agent) Failed() <-chan error { return a.failed }

// ErrLeft says that the agent has left its cluster, as the API asked, and is to be closed.
var ErrLeft = errors.New("it was asked to leave")

func (a *Agent) fail(fault error) {
	select {
	case a.failed <- fault:
	default: // the first ends the agent
	}
}

// Leave drains a node that is set to, and takes a server, or a client under the name consul, out of
// its cluster for good. Close still has to follow.
func (a *Agent) Leave() {
	a.beginStopping()
	a.drain()
	var err error
	if a.server != nil {
		err = a.server.Leave()
	} else if a.member != nil {
		err = a.member.Leave()
	}
	if err != nil {
		a.logger.Warn("cannot leave the cluster in good order", "error", err)
	}
}

// Close stops the agent. Tasks keep running, except in development mode.
func (a *Agent) Close() (err error) {
	a.beginStopping()
	for _, undo := range slices.Backward(a.undo) {
		err = errors.Join(err, undo())
	}
	a.undo = nil
	return err
}
