package agent

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/ui"
)

const (
	maxHeaderBytes = 64 << 10
	// drainTime is how long requests in progress may hold up the agent's end.
	drainTime = time.Second
)

// serveHTTP serves the faces to users, to other agents on the RPC port, and to this agent's own parts.
func (a *Agent) serveHTTP(public, calls net.Listener) error {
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
		api.Scheduling = &a.server.Scheduling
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
	a.serve(a.inward, faces, 0)
	if a.server != nil {
		a.serve(a.server.RPC.Listener(transport.HTTP), faces, 0)
	}
	return nil
}

// serveScheduler serves Nomad's API to users and to the servers' calls, and returns it for other agents and this one's own parts.
func (a *Agent) serveScheduler(api *nomadapi.API, callers audit.Face, router, onNode route.Router, public, calls net.Listener) http.Handler {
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
	a.serve(public, a.ui.BesideScheduler(guard, forUsers), a.config.Limits.HTTPMaxConnsPerClient)
	if a.server != nil && a.keeper != nil {
		a.serve(a.server.RPC.Listener(transport.Enroll), http.MaxBytesHandler(router.Handler(face, api.EnrollRoutes()), pki.MaxMessage), 0)
	}
	if a.node != nil {
		a.serve(a.fromTasks, a.audit.Door(callers, api.ForTasks(handler)), 0)
		forwarded := slices.DeleteFunc(slices.Clone(routes), func(r route.Route) bool { return !r.At.OnNode() })
		a.serve(calls, a.audit.Hallway(callers, onNode.Handler(face, append(forwarded, api.CallRoutes()...))), 0)
	}
	return a.audit.Hallway(callers, handler)
}

// client reaches one of the agent's faces from within, under any host name.
func (a *Agent) client(face string) *http.Client {
	return &http.Client{Transport: route.Speaking(face, transport.OverHTTP(a.inward.Dial))}
}

func (a *Agent) serve(listener net.Listener, handler http.Handler, maxConnsPerClient int) {
	ctx, endRequests := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx }, ConnContext: route.WithConn,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(a.logger.Handler(), slog.LevelWarn),
	}
	if maxConnsPerClient > 0 {
		server.ConnState = limitConns(maxConnsPerClient)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it returns only when closed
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

// limitConns turns away a client's connections beyond the limit.
func limitConns(limit int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	open := map[string]int{}
	return func(conn net.Conn, state http.ConnState) {
		client, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		mu.Lock()
		defer mu.Unlock()
		switch state {
		case http.StateNew:
			if open[client]++; open[client] > limit {
				metrics.IncrCounter([]string{"agent", "http", "exceeded"}, 1)
				if _, secure := conn.(*tls.Conn); !secure { // or a handshake would hold up the listener
					_, _ = io.WriteString(conn, "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\n\r\nthis address is over http_max_conns_per_client")
				}
				_ = conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			if open[client]--; open[client] == 0 {
				delete(open, client)
			}
		}
	}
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
