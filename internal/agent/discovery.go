package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/agenttoken"
	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/version"
)

// discovery is the agent's Consul face.
type discovery struct {
	api       *consulapi.API
	tokens    *agenttoken.Set
	listeners []net.Listener
	url       string                 // empty if there are none
	https     *transport.Credentials // nil unless one of them is HTTPS

	fromNatives *transport.Queue // the sockets of Connect native tasks; nil without a node
	dns         *dns.Server
	taskDNS     atomic.Pointer[dns.Server] // nil until a task needs it
	stopWatches func()
}

// DiscoveryURL is where this machine reaches Consul's HTTP API, or "".
func (a *Agent) DiscoveryURL() string { return a.discovery.url }

func (a *Agent) listenForDiscovery() error {
	settings, d := &a.config.Discovery, &a.discovery
	for _, ip := range settings.BindHTTP {
		listener, err := a.listenAt(ip, &settings.Ports.HTTP)
		if err != nil {
			return fmt.Errorf("cannot serve Consul's HTTP API: %w", err)
		}
		d.listeners, d.url = append(d.listeners, listener), cmp.Or(d.url, urlOf("http", ip, listener))
	}
	if len(settings.BindHTTPS) > 0 {
		trust, err := pki.FromFiles(&settings.HTTPS)
		if err != nil {
			return err
		}
		d.https = transport.NewCredentials(a.config.Region, trust, a.logger)
	}
	for _, ip := range settings.BindHTTPS {
		listener, err := a.listenAt(ip, &settings.Ports.HTTPS)
		if err != nil {
			return fmt.Errorf("cannot serve Consul's HTTPS API: %w", err)
		}
		d.listeners = append(d.listeners, d.https.HTTPS(listener, settings.HTTPS.VerifyHTTPSClient))
		d.url = cmp.Or(d.url, urlOf("https", ip, listener))
	}
	return nil
}

const socketScheme = "unix://"

func urlOf(scheme, address string, listener net.Listener) string {
	if strings.HasPrefix(address, socketScheme) {
		return address
	}
	return scheme + "://" + reachable(listener)
}

// listenAt is listen for a port or socket of the Consul face.
func (a *Agent) listenAt(ip string, port *config.Port) (net.Listener, error) {
	if path, ok := strings.CutPrefix(ip, socketScheme); ok {
		return a.listenOnSocket(path)
	}
	listener, err := a.listen(ip, (*int)(port), new(string))
	if errors.Is(err, syscall.EADDRINUSE) && a.config.Discovery.AnyPort {
		a.logger.Info("a port of Consul's API is taken, so a free one is used", "port", int(*port))
		*port = 0
		return a.listen(ip, (*int)(port), new(string))
	}
	return listener, err
}

// serveDiscovery serves the Consul face to users, and returns it for other agents and this one's own parts.
func (a *Agent) serveDiscovery(router route.Router, scheduler *route.Tokens[*acl.Grant], schedulerCallers audit.Face) (http.Handler, error) {
	cfg := a.config
	api := &consulapi.API{
		Config: cfg, Self: a.introduce(), Member: a.member, Tokens: a.consulTokens(), Client: a.client(consulapi.FaceName),
		AgentTokens: a.discovery.tokens, Metrics: a.metrics, Log: a.log, Logger: a.logger,
		Control: consulapi.Control{
			Reload: a.Reload, Leave: func() { a.Leave(); a.fail(ErrLeft) },
			HasACLs: a.discoveryGuarded, Guarded: a.guarded, AsOperator: asOperator(scheduler),
		},
	}
	if a.server != nil {
		api.Cluster, api.Replicator = a.server.Cluster, a.server.ConsulReplicator
		api.Leases, api.Directory = &a.server.Sessions, new(dns.Directory)
	}
	a.discovery.api = api
	if err := a.openLocal(api); err != nil {
		return nil, err
	}
	handler := a.measured(consulapi.KeysAsWritten(router.Handler(api.Face(), api.Routes())))

	hostname, _ := os.Hostname()
	guard := route.Guard{
		Hosts:   append([]string{hostname, api.Self.Name, api.Self.Address, "consul", "consul.service.consul"}, cfg.AllowedHosts...),
		Headers: cfg.Discovery.ResponseHeaders,
	}
	alive, stop := context.WithCancel(context.Background())
	a.undo = append(a.undo, func() error { stop(); return nil })
	callers := audited(api.Face(), api.Tokens, a.discovery.tokens.Default, discoveryAuth)
	forUsers := a.audit.Door(callers, api.Public(alive, handler))
	a.ui.Audit, a.ui.Readers = a.audit, auditedPages(schedulerCallers, callers)
	if a.node != nil {
		a.serve(a.discovery.fromNatives, forNatives(forUsers))
	}
	a.ui.Discovery, a.ui.DefaultToken = ui.NewAPI(forUsers, &router, api.Face(), api.Routes(), api.Tokens), a.discovery.tokens.Default
	a.servePublic(a.ui.BesideDiscovery(guard, forUsers), cfg.Discovery.HTTPLimits, a.maxHTTPConns, a.discovery.listeners...)
	return a.audit.Hallway(audited(api.Face(), api.Tokens, noToken, discoveryAuth), handler), nil
}

// introduce describes the agent as the catalog will list it.
func (a *Agent) introduce() model.Introduction {
	self := model.Introduction{Name: a.config.Name, Version: version.Consul}
	switch {
	case a.member != nil:
		return a.member.Self()
	case a.server != nil:
		server := a.server.Gossip.Self()
		self.ID, _ = model.ParseID(server.ID) // its own
		self.NodeID, self.Address, self.Port = cmp.Or(server.NodeID, server.ID), server.Addr.String(), server.Port
	default:
		node := a.node.Fingerprint()
		self.ID, self.NodeID, self.Address = node.ID, node.ID.String(), node.CatalogAddress()
	}
	return self
}

// asOperator keeps a token of Consul's from being a way to the scheduler's cluster.
func asOperator(scheduler *route.Tokens[*acl.Grant]) func(*route.Request, model.Secret) error {
	return func(r *route.Request, token model.Secret) error {
		grant, err := scheduler.Identify(r.Context(), token)
		if errors.Is(err, model.ErrForbidden) || err == nil && !grant.IsManagement() {
			return model.Forbiddenf("Permission denied: this cluster also schedules, so that takes a management token of the scheduler's, in X-Nomad-Token")
		}
		return err
	}
}

// prepareHTTPS reads the certificates of HTTPS anew.
func (a *Agent) prepareHTTPS(settings *config.TLS) (change, error) {
	if a.discovery.https == nil {
		return func() {}, nil
	}
	trust, err := pki.FromFiles(settings)
	return func() { a.discovery.https.Replace(trust) }, err
}

func (a *Agent) writePID() error {
	path := a.config.Consul.PIDFile
	if path == "" {
		return nil
	}
	if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return fmt.Errorf("cannot write pid_file: %w", err)
	}
	a.undo = append(a.undo, func() error { _ = os.Remove(path); return nil }) // a service manager may have done so
	return nil
}
