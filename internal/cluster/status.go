package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/transport"
)

// statusPatience is how long a server may take to say how it is.
const statusPatience = 2 * time.Second

// A status is what a server tells another of its region when it is asked.
type status struct {
	autopilot.ServerStats
	ID raft.ServerID
	// Lineage names the history that the log belongs to, by its founder's ID. Raft
	// would mix two histories without noticing, since both count from index 1.
	Lineage string
	// Blank is set while the server has no log and is not about to start one.
	Blank    bool
	Founders []raft.Server // those that it would start one with
}

var lineageKey = []byte("Lineage")

func (c *Cluster) status() status {
	term, _ := strconv.ParseUint(c.raft.Stats()["last_log_term"], 10, 64)
	s := status{
		ServerStats: autopilot.ServerStats{LastContact: c.LastContact(), LastTerm: term, LastIndex: c.raft.LastIndex()},
		ID:          c.disk.serverID, Lineage: c.lineage(), Blank: !c.founding.Load() && c.raft.LastIndex() == 0,
	}
	if s.Blank {
		s.Founders, _ = c.founders()
	}
	return s
}

// lineage is the server's own ID until it is enlisted by another.
func (c *Cluster) lineage() string {
	if lineage, _ := c.disk.log.Get(lineageKey); len(lineage) > 0 {
		return string(lineage)
	}
	return c.ID()
}

// enlist accepts the lineage of a server that is about to send its log, unless this one belongs to another.
func (c *Cluster) enlist(lineage string) error {
	if lineage == c.lineage() || !c.status().Blank {
		return nil
	}
	return c.disk.log.Set(lineageKey, []byte(lineage))
}

// serveStatus answers other servers until this one stops.
func (c *Cluster) serveStatus() {
	server := &http.Server{ReadHeaderTimeout: statusPatience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("lineage") != "" && query.Get("id") == c.ID() {
			if err := c.enlist(query.Get("lineage")); err != nil {
				c.config.Logger.Error("cannot record which cluster this server belongs to", "error", err)
			}
		}
		_ = json.MarshalWrite(w, c.status(), model.JSON) // the caller will notice
	})}
	context.AfterFunc(c.alive, func() { _ = server.Close() })
	_ = server.Serve(c.config.StatusListener) // it returns only when closed
}

func (c *Cluster) newStatusClient() *http.Client {
	return &http.Client{Timeout: statusPatience, Transport: &http.Transport{
		IdleConnTimeout: time.Minute,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return c.config.Dial(ctx, address, transport.Status)
		},
	}}
}

// ask returns a server's status, after enlisting it if a lineage is given.
func (c *Cluster) ask(ctx context.Context, server raft.Server, lineage string) (s status, err error) {
	if server.ID == c.disk.serverID {
		return c.status(), nil
	}
	query := url.Values{"id": {string(server.ID)}, "lineage": {lineage}}
	target := url.URL{Scheme: "http", Host: string(server.Address), RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return s, err
	}
	reply, err := c.statusClient.Do(request)
	if err != nil {
		return s, err
	}
	defer reply.Body.Close()
	switch err := json.UnmarshalRead(reply.Body, &s, model.JSON); {
	case err != nil:
		return s, err
	case s.ID != server.ID:
		return s, fmt.Errorf("another server answers at %s", server.Address)
	case lineage != "" && s.Lineage != lineage:
		return s, errors.New("it has started a cluster of its own, and two cannot be merged: " +
			"to have it join this one, empty its data_dir and do not set its bootstrap_expect to 1")
	}
	return s, nil
}

// askAll asks the servers at once, and leaves out those that do not answer.
func (c *Cluster) askAll(ctx context.Context, servers []raft.Server, lineage string) map[raft.ServerID]status {
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[raft.ServerID]status{}
	for _, server := range servers {
		asking.Go(func() {
			if s, err := c.ask(ctx, server, lineage); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[server.ID] = s
			}
		})
	}
	asking.Wait()
	return answers
}
