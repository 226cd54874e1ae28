// Package member is a Consul client agent's place in its datacenter. It holds a
// node's link, for the heartbeats and the list of servers, and takes no work.
package member

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/retry"
)

// LeavePath takes a Farewell on the Consul face.
const LeavePath = "/v1/internal/leave"

// A Farewell proves which client is leaving.
type Farewell struct {
	ID     model.ID
	Secret string
}

// patience is how long a join waits to be admitted, and a leave to be recorded.
const patience = 10 * time.Second

// Config describes a client.
type Config struct {
	// Self is completed with the IDs that the folder holds.
	Self   model.Introduction
	Region string
	Dir    string
	// RejoinAfterLeave keeps the servers' addresses through a leave.
	RejoinAfterLeave bool
	Dial             func(ctx context.Context, address string) (net.Conn, error)
	API              *http.Client            // reaches the Consul face in this agent
	Guard            func(*nodelink.Welcome) // as in nodelink.Config
	Logger           *slog.Logger
}

// A Client is one client agent.
type Client struct {
	config Config
	record *record
	link   *nodelink.Client

	alive   context.Context // ends at Leave or Close
	stop    context.CancelFunc
	connect func() // starts the link, once
	running sync.WaitGroup
}

// Start returns a client, which looks for the servers that it knew when it last ran.
func Start(config Config) (*Client, error) {
	record, err := openRecord(config.Dir)
	if err != nil {
		return nil, err
	}
	config.Self.ID, config.Self.NodeID = record.ID, cmp.Or(config.Self.NodeID, record.ID.String())
	c := &Client{config: config, record: record}
	c.alive, c.stop = context.WithCancel(context.Background())
	c.link = nodelink.NewClient(nodelink.Config{
		Region: config.Region, Secret: model.Secret(record.Secret), Member: &c.config.Self,
		Dial: config.Dial, Learn: c.remember, Guard: config.Guard, Logger: config.Logger,
	}, idle{record.ID})
	c.connect = sync.OnceFunc(func() { c.running.Go(func() { c.link.Run(c.alive) }) })
	if len(record.Servers) > 0 {
		c.link.SetServers(record.Servers)
		c.connect()
	}
	return c, nil
}

// idle is the host of a link that carries no work.
type idle struct{ id model.ID }

func (h idle) Fingerprint() model.Fingerprint  { return model.Fingerprint{ID: h.id} }
func (idle) Held() []nodelink.Held             { return nil }
func (idle) Assign([]*model.Alloc, []model.ID) {}

// Self is what the client says of itself.
func (c *Client) Self() model.Introduction { return c.config.Self }

// Link is the client's link to its servers.
func (c *Client) Link() *nodelink.Client { return c.link }

// Linked reports whether the client is in touch with the leader.
func (c *Client) Linked() bool { return c.link.Linked() }

func (c *Client) remember(servers []string) {
	if err := c.record.setServers(servers); err != nil {
		c.config.Logger.Warn("cannot record the servers' addresses", "error", err)
	}
}

// Find learns of the servers at gossip addresses. It fails only if none answers.
func (c *Client) Find(ctx context.Context, addresses []string) error {
	found, failures := make([]string, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			switch sign, err := gossip.Ask(ctx, address); {
			case err != nil:
				failures[i] = fmt.Errorf("Failed to join %s: %w", address, err) //nolint:staticcheck // Consul's words
			case sign.Region != c.config.Region:
				failures[i] = fmt.Errorf("the server at %s is of datacenter %q, not %q", address, model.DatacenterOf(sign.Region), model.DatacenterOf(c.config.Region))
			default:
				found[i] = sign.RPC
				c.link.AddServer(sign.RPC)
				c.connect()
			}
		})
	}
	asking.Wait()
	if slices.ContainsFunc(found, func(server string) bool { return server != "" }) {
		return nil
	}
	return model.Unavailablef("%w", errors.Join(failures...))
}

// Join is Find, and then waits to be admitted. Without a leader it returns, and the link goes on trying.
func (c *Client) Join(ctx context.Context, address string) error {
	if err := c.Find(ctx, []string{address}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := c.link.Await(ctx); errors.Is(err, nodelink.ErrRefused) {
		return model.Conflictf("%w", err)
	}
	return nil
}

// KeepJoining asks the addresses whenever the client has no link, since they may be names that outlast
// every server. It calls fail if a number of retries, unless that is 0, have never found one.
func (c *Client) KeepJoining(addresses []string, interval time.Duration, retries int, fail func(error)) {
	c.running.Go(func() {
		for attempt := 0; len(addresses) > 0 && c.alive.Err() == nil; attempt++ {
			var err error
			if !c.Linked() {
				err = c.Find(c.alive, addresses)
			}
			switch {
			case err == nil || c.alive.Err() != nil:
				retries = 0
			case retries > 0 && attempt == retries:
				fail(fmt.Errorf("joined no server in %d retries (retry_max): %w", retries, err))
				return
			default:
				c.config.Logger.Warn("found no server to join", "error", err, "retry_in", interval)
			}
			retry.Sleep(c.alive, interval)
		}
	})
}

// Leave takes the client out of the datacenter, and what is on its node out of the catalog.
func (c *Client) Leave() error {
	if _ = c.Close(); c.link.LastHeard().IsZero() { // or the link would bring it straight back
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	body, _ := json.Marshal(Farewell{c.record.ID, c.record.Secret}) // it has nothing that could fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://agent"+LeavePath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := c.config.API.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(reply.Body)
		return errors.New(string(reason))
	}
	if c.config.RejoinAfterLeave {
		return nil
	}
	return c.record.setServers(nil)
}

// Close ends the link. Unless the client has left, the servers will take it for failed.
func (c *Client) Close() error {
	c.stop()
	c.running.Wait()
	return nil
}
