// Package gossip is how the servers of every region find each other and notice
// that one has gone. Nodes take no part in it.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/coordinate"
	"github.com/hashicorp/serf/serf"

	"github.com/muster/muster/internal/model"
)

// Config describes this server's place in the pool.
type Config struct {
	Dir       string
	BindIP    string
	BindPort  int    // 0 is any free one
	Advertise string // host, or host:port
	Key       model.Secret
	// WANPort, if set, is a second TCP port that takes joins. Open fills in a 0.
	WANPort *int
	// DiscoveryOnly keeps the server apart from those that schedule, whose work would stop whenever it led.
	DiscoveryOnly bool
	// RejoinAfterLeave has a server that left look for its old peers when it starts again.
	RejoinAfterLeave bool
	// NoCoordinates has the server keep no estimate of its distance from the others.
	NoCoordinates bool
	Name          string
	Self          Profile
	// Transport, if set, stands in for the ports.
	Transport Transport
	Logger    *slog.Logger
}

// A Transport carries gossip's packets and streams.
type Transport = memberlist.Transport

// A Pool is this server's view of all servers.
type Pool struct {
	serf    *serf.Serf
	keyring *memberlist.Keyring // nil without encryption
	wanPort int                 // 0 if there is none
	logger  *slog.Logger
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{}
}

// Open starts to gossip, with the servers that it knew when it last ran.
func Open(config Config) (*Pool, error) {
	p := &Pool{logger: config.Logger.With("component", "gossip"), changed: make(chan struct{})}
	events := make(chan serf.Event, 64)
	settings := serf.DefaultConfig()
	settings.NodeName, settings.Tags = config.Name+"."+config.Self.Region, config.Self.tags()
	settings.EventCh, settings.DisableCoordinates = events, config.NoCoordinates
	settings.Logger, settings.LogOutput = log.New(logWriter{p.logger}, "", 0), nil
	settings.SnapshotPath, settings.RejoinAfterLeave = filepath.Join(config.Dir, "serf.snapshot"), config.RejoinAfterLeave
	settings.ReconnectInterval, settings.ReconnectTimeout = 3*time.Second, 72*time.Hour
	settings.BroadcastTimeout, settings.LeavePropagateDelay = time.Second, 0
	// Otherwise a server that comes back at a new address would be voted out by the memory of itself.
	settings.EnableNameConflictResolution = false

	network := settings.MemberlistConfig
	network.Logger, network.DeadNodeReclaimTime, network.PushPullInterval = settings.Logger, time.Nanosecond, 10*time.Second
	network.Label = "muster" // which keeps Nomad's and Consul's agents out
	if config.DiscoveryOnly {
		network.Label = "muster-discovery"
	}
	network.BindAddr, network.BindPort = config.BindIP, config.BindPort
	advertised := config.Advertise
	if _, _, err := net.SplitHostPort(advertised); err != nil {
		advertised = net.JoinHostPort(advertised, strconv.Itoa(config.BindPort))
	}
	address, err := net.ResolveTCPAddr("tcp", advertised)
	if err != nil {
		return nil, fmt.Errorf("cannot advertise gossip: %w", err)
	}
	network.AdvertiseAddr, network.AdvertisePort = address.IP.String(), address.Port

	settings.KeyringFile = filepath.Join(config.Dir, "serf.keyring")
	if network.Keyring, err = openKeyring(settings.KeyringFile, config.Key, p.logger); err != nil {
		return nil, err
	}
	p.keyring = network.Keyring
	if network.Transport = config.Transport; network.Transport == nil {
		if network.Transport, err = openDoor(config, network); err != nil {
			return nil, fmt.Errorf("cannot gossip: %w", err)
		}
	}
	if config.WANPort != nil {
		p.wanPort = *config.WANPort
	}
	if p.serf, err = serf.Create(settings); err != nil {
		_ = network.Transport.Shutdown()
		return nil, fmt.Errorf("cannot gossip: %w", err)
	}
	p.running.Go(func() { p.announce(events, settings.NodeName) })
	return p, nil
}

func (p *Pool) announce(events <-chan serf.Event, self string) {
	for {
		select {
		case <-p.serf.ShutdownCh():
			return
		case event := <-events:
			if change, ok := event.(serf.MemberEvent); ok {
				for _, member := range change.Members {
					if member.Name != self {
						p.logger.Info(change.Type.String(), "name", member.Name, "address", member.Addr)
					}
				}
			}
			p.mu.Lock()
			close(p.changed)
			p.changed = make(chan struct{})
			p.mu.Unlock()
		}
	}
}

// Changed is closed at the next change of the members. Call it before Members.
func (p *Pool) Changed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

// Members lists the servers of every region by name, those that have failed or left too.
func (p *Pool) Members() (members []Member) {
	for _, member := range p.serf.Members() {
		members = append(members, newMember(member))
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// InRegion lists the members of one region.
func (p *Pool) InRegion(region string) []Member {
	return slices.DeleteFunc(p.Members(), func(m Member) bool { return m.Region != region })
}

// Self is this server as the others see it.
func (p *Pool) Self() Member { return newMember(p.serf.LocalMember()) }

// Coordinate places a server so that distances estimate round trips. It is nil until the server has answered a probe.
func (p *Pool) Coordinate(name string) *coordinate.Coordinate {
	at, _ := p.serf.GetCachedCoordinate(name)
	return at
}

// Stats describes the pool, under Serf's own names.
func (p *Pool) Stats() map[string]string { return p.serf.Stats() }

// Leave tells the others that this server is going for good.
func (p *Pool) Leave() error { return p.serf.Leave() }

// ForceLeave declares that a failed server has left, and with prune forgets it. One that is alive objects.
func (p *Pool) ForceLeave(name string, prune bool) error {
	if prune {
		return p.serf.RemoveFailedNodePrune(name)
	}
	return p.serf.RemoveFailedNode(name)
}

// Close stops gossiping. Unless the server has left, the others will take it for failed.
func (p *Pool) Close() error {
	defer p.running.Wait()
	return p.serf.Shutdown()
}

// A logWriter passes on the libraries' lines, which start with their level. Only their errors are news.
type logWriter struct{ to *slog.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	prefix, message, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	level := slog.LevelDebug
	if strings.HasPrefix(prefix, "[ERR") {
		level = slog.LevelWarn
	}
	w.to.Log(context.Background(), level, message)
	return len(line), nil
}
