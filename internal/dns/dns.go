// Package dns answers for the catalog over DNS.
//
// It turns names into lookups and hosts into records. The hosts come from a Source:
// a server's own state, or a Cache that watches the servers.
package dns

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/overload"
)

// Config is all that shapes an answer.
type Config struct {
	config.DNS
	Domain, AltDomain string
	Datacenter        string
	Recursors         []string // each a host and a port
	// OtherRecursors, if set, gives those to use now when there are no Recursors.
	OtherRecursors func() []string
	// Consul, if set, gives the name servers of another catalog, which is asked first.
	Consul func() []string
	Logger *slog.Logger
}

// A prepared is a Config that is ready for answering.
type prepared struct {
	Config
	domains     []string // the longest first, since one may be under the other
	serviceTTLs map[string]time.Duration
}

// A Server answers on any number of addresses.
type Server struct {
	current             atomic.Pointer[prepared]
	source              Source
	recursions, waiting *semaphore.Weighted

	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	listeners []*dns.Server
}

// New returns a server that has no address yet.
func New(cfg Config, source Source) *Server {
	s := &Server{source: source}
	s.recursions, s.waiting = semaphore.NewWeighted(maxRecursions), semaphore.NewWeighted(maxWaiting)
	s.alive, s.stop = context.WithCancel(context.Background())
	s.current.Store(prepare(cfg))
	return s
}

// Reconfigure changes the answers from now on.
func (s *Server) Reconfigure(settings config.DNS, recursors []string) {
	cfg := s.current.Load().Config
	cfg.DNS, cfg.Recursors = settings, recursors
	s.current.Store(prepare(cfg))
}

func prepare(cfg Config) *prepared {
	p := &prepared{Config: cfg, serviceTTLs: map[string]time.Duration{}}
	p.Domain, p.Datacenter = dns.CanonicalName(cfg.Domain), strings.ToLower(cfg.Datacenter)
	if p.domains = []string{p.Domain}; cfg.AltDomain != "" {
		p.domains = append(p.domains, dns.CanonicalName(cfg.AltDomain))
	}
	slices.SortFunc(p.domains, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for name, ttl := range cfg.ServiceTTL {
		p.serviceTTLs[strings.ToLower(name)], _ = time.ParseDuration(ttl) // the configuration has checked it
	}
	return p
}

// Listen has the server answer on one more address, over UDP and TCP, and returns the port.
func (s *Server) Listen(address string) (port int, err error) {
	stream, packets, err := bind(address)
	if err != nil {
		return 0, err
	}
	if err := s.serve(&dns.Server{Listener: overload.Sparing(stream)}); err != nil {
		return 0, errors.Join(err, stream.Close(), packets.Close())
	}
	bound := stream.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() { // the library finds out which address each answer has to come from
		return bound.Port, s.serve(&dns.Server{PacketConn: packets, UDPSize: maxUDP})
	}
	s.running.Go(func() { <-s.alive.Done(); _ = packets.Close() })
	for range max(runtime.GOMAXPROCS(0)/2, 1) {
		s.running.Go(func() { s.readUDP(packets.(*net.UDPConn)) })
	}
	return bound.Port, nil
}

func bind(address string) (net.Listener, net.PacketConn, error) {
	for {
		stream, err := net.Listen("tcp", address)
		if err != nil {
			return nil, nil, err
		}
		packets, err := net.ListenPacket("udp", stream.Addr().String())
		if err == nil {
			return stream, packets, nil
		}
		// A port that was free for TCP need not be for UDP.
		if _ = stream.Close(); !strings.HasSuffix(address, ":0") || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// serve returns once the listener has started, before which it could not be shut down.
func (s *Server) serve(listener *dns.Server) error {
	started := make(chan error, 2)
	listener.Handler, listener.NotifyStartedFunc = s, func() { started <- nil }
	go func() {
		err := listener.ActivateAndServe()
		if started <- err; err != nil {
			s.current.Load().Logger.Error("DNS is no longer served", "error", err)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
	return nil
}

// Close frees the addresses, and waits for the answers that are under way.
func (s *Server) Close() (err error) {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listener := range s.listeners {
		err = errors.Join(err, listener.Shutdown())
	}
	s.running.Wait()
	return err
}
