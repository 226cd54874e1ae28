package agent

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/ui"
)

// drainTime is how long requests in progress may hold up the agent's end.
const drainTime = time.Second

// serveHTTP serves the faces to users, to other agents on the RPC port, and to this agent's own parts.
func (a *Agent) serveHTTP(public []net.Listener, calls net.Listener) error {
	api := &nomadapi.API{Config: a.config, Node: a.node, Tokens: a.nomadTokens(), Metrics: a.metrics, Log: a.log, Keeper: a.keeper, TLS: a.tls.Load}
	router := route.Router{Region: a.config.Region, Logger: a.logger, Holds: func(alloc model.ID) bool {
		return a.node != nil && a.node.Holds(alloc)
	}}
	if a.node != nil {
		router.Node = a.node.ID()
	}
	onNode := router
	router.ToServer = transport.OverHTTP(a.dialServer)
	if a.server != nil {
		api.Scheduler, api.Scheduling = &a.server.Scheduler, &a.server.Scheduling
		api.Keys, api.Issuer = a.server.Keys, a.server.Issuer
		api.Leases = &a.server.Leases
		api.Logins = a.server.Logins
		api.Events, api.Replicator = a.server.Events, a.server.Replicator
		api.Cluster, router.Server, router.ToNode = a.server.Cluster, a.server, transport.OverHTTP(a.dialNode)
	} else {
		router.Uplink = a.link().Server
	}
	a.ui = ui.New(a.config, &router)
	callers := audited(api.Face(), api.Tokens, noToken, schedulerAuth)
	discovery, err := a.serveDiscovery(router, api.Tokens, callers)
	if err != nil {
		return err
	}
	handlers := map[string]http.Handler{consulapi.FaceName: discovery, ui.FaceName: a.audit.Hallway(a.ui.Readers, a.ui)}
	if !a.config.DiscoveryOnly {
		handlers[nomadapi.FaceName] = a.serveScheduler(api, callers, router, onNode, public, calls)
	}
	faces := route.ByFace(nomadapi.FaceName, handlers)
	a.serveOwn(a.inward, faces)
	if a.server != nil {
		a.serve(a.server.RPC.Listener(transport.HTTP), faces)
	}
	return nil
}

// serveScheduler serves Nomad's API to users and to the servers' calls, and returns it for other agents and this one's own parts.
func (a *Agent) serveScheduler(api *nomadapi.API, callers audit.Face, router, onNode route.Router, public []net.Listener, calls net.Listener) http.Handler {
	face, routes := api.Face(), api.Routes()
	mux := router.Handler(face, routes)
	handler := nomadapi.SlashesInJobIDs(mux)
	if !a.config.ACL.Enabled {
		handler = nomadapi.BarNodes(mux, handler)
	}
	handler = a.measured(handler)
	forUsers := a.audit.Door(callers, handler)
	a.ui.Scheduler = ui.NewAPI(forUsers, &router, face, routes, api.Tokens)

	hostname, _ := os.Hostname()
	advertised, _, _ := net.SplitHostPort(a.config.Advertise.HTTP)
	guard := route.Guard{Hosts: append([]string{hostname, advertised}, a.config.AllowedHosts...), Headers: a.config.HTTPAPIResponseHeaders}
	a.servePublic(a.ui.BesideScheduler(guard, forUsers), config.DefaultHTTPLimits(), a.maxHTTPConns, public...)
	if a.server != nil && a.keeper != nil {
		enroll := http.MaxBytesHandler(router.Handler(face, api.EnrollRoutes()), pki.MaxMessage) // for strangers too
		a.servePublic(enroll, config.DefaultHTTPLimits(), func() int { return a.config.Limits.RPCMaxConnsPerClient }, a.server.RPC.Listener(transport.Enroll))
	}
	if a.node != nil {
		a.serve(a.fromTasks, a.audit.Door(callers, api.ForTasks(handler)))
		forwarded := slices.DeleteFunc(slices.Clone(routes), func(r route.Route) bool { return !r.At.OnNode() })
		a.serveOwn(calls, a.audit.Hallway(callers, onNode.Handler(face, append(forwarded, api.CallRoutes()...))))
	}
	return a.audit.Hallway(callers, handler)
}

// client reaches one of the agent's faces from within, under any host name.
func (a *Agent) client(face string) *http.Client {
	return &http.Client{Transport: route.Speaking(face, transport.OverHTTP(a.inward.Dial))}
}

// serve serves other agents and tasks.
func (a *Agent) serve(listener net.Listener, handler http.Handler) {
	a.servePublic(handler, config.DefaultHTTPLimits(), func() int { return 0 }, listener)
}

// serveOwn serves connections that the agent has made itself, which it never turns away.
func (a *Agent) serveOwn(listener net.Listener, handler http.Handler) {
	a.run(&http.Server{Handler: handler}, config.DefaultHTTPLimits(), listener)
}

// servePublic serves whoever can reach the listeners.
func (a *Agent) servePublic(handler http.Handler, limits config.HTTPLimits, maxConnsPerClient func() int, listeners ...net.Listener) {
	if limits.ReadTimeout == 0 {
		handler = route.Punctual(handler)
	}
	server := &http.Server{Handler: handler, ConnState: a.limitHandshake}
	a.run(server, limits, a.door.Guard(server, new(transport.Tally), maxConnsPerClient, listeners...)...)
}

func (a *Agent) run(server *http.Server, limits config.HTTPLimits, listeners ...net.Listener) {
	ctx, endRequests := context.WithCancelCause(context.Background())
	server.BaseContext, server.ConnContext = func(net.Listener) context.Context { return ctx }, route.WithConn
	server.ReadHeaderTimeout, server.ReadTimeout, server.WriteTimeout = limits.ReadHeaderTimeout, limits.ReadTimeout, limits.WriteTimeout
	server.IdleTimeout, server.MaxHeaderBytes = limits.IdleTimeout, limits.MaxHeaderBytes
	server.ErrorLog = slog.NewLogLogger(a.logger.Handler(), slog.LevelWarn)
	var serving sync.WaitGroup
	for _, listener := range listeners {
		serving.Go(func() { _ = server.Serve(listener) }) // it returns only when closed
	}
	a.undo = append(a.undo, func() error {
		defer serving.Wait()
		endRequests(http.ErrServerClosed) // blocking queries answer with what they have
		drained, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if server.Shutdown(drained) != nil {
			_ = server.Close()
		}
		return nil
	})
}

func (a *Agent) dialNode(ctx context.Context, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	id, err := model.ParseID(host)
	if err != nil {
		return nil, err
	}
	return a.server.Hub.Dial(ctx, id)
}

func (a *Agent) dialServer(ctx context.Context, address string) (net.Conn, error) {
	conn, err := a.credentials.Dial(ctx, address, transport.HTTP)
	if err != nil {
		return nil, model.Unavailablef("no servers: %w", err)
	}
	return conn, nil
}
