package simulate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/transport"
)

const (
	registrations = 64               // in flight at once
	patience      = 10 * time.Second // with a server that is still starting
	dialEvery     = time.Millisecond // across the fleet, on reconnecting too
	summaryEvery  = 2 * time.Second
)

// Servers says how to reach a cluster.
type Servers struct {
	Addresses   []string
	Credentials *transport.Credentials
}

func (s Servers) dial(ctx context.Context, address string) (net.Conn, error) {
	return s.Credentials.Dial(ctx, address, transport.NodeLink)
}

// Register registers the nodes as ready and hangs up. It stops at the first that fails.
func Register(ctx context.Context, servers Servers, nodes []Node) error {
	if len(servers.Addresses) == 0 {
		return errors.New("no server is given")
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(registrations)
	for i := 0; i < len(nodes) && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return register(groupCtx, servers, &nodes[i]) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func register(ctx context.Context, servers Servers, node *Node) error {
	link := newHost(node, servers.Addresses, servers.dial, slog.New(slog.DiscardHandler)).link
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := link.Register(ctx)
		if err == nil {
			return nil
		}
		if errors.Is(err, nodelink.ErrRefused) || time.Now().After(deadline) {
			return fmt.Errorf("node %q: %w", node.Name, err)
		}
		if !retry.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// Run keeps a link open for each node until the context ends, which is no error.
// It fails if no server answers at the start, or if one refuses a node.
func Run(ctx context.Context, servers Servers, nodes []Node, logger *slog.Logger) error {
	// Links retry for ever, so one registration first shows that the address is right.
	err := Register(ctx, servers, nodes[:min(1, len(nodes))])
	if err == nil {
		err = runLinks(ctx, servers, nodes, logger)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func runLinks(ctx context.Context, servers Servers, nodes []Node, logger *slog.Logger) error {
	var links sync.WaitGroup
	defer links.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	turns := time.NewTicker(dialEvery)
	defer turns.Stop()
	dialInTurn := func(ctx context.Context, address string) (net.Conn, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-turns.C:
			return servers.dial(ctx, address)
		}
	}
	var latest atomic.Pointer[error]
	hosts := make([]*host, len(nodes))
	for i := range nodes {
		hosts[i] = newHost(&nodes[i], servers.Addresses, dialInTurn, slog.New(complaints(func(err error) {
			latest.Store(&err)
			if errors.Is(err, nodelink.ErrRefused) {
				stop(fmt.Errorf("node %q: %w", nodes[i].Name, err))
			}
		})))
		links.Go(func() { hosts[i].link.Run(ctx) })
	}

	for last := (summary{linked: -1}); retry.Sleep(ctx, summaryEvery); {
		now, failure := summarize(hosts), latest.Swap(nil)
		counts := logger.With("nodes", len(hosts), "linked", now.linked, "running", now.running)
		if failure != nil {
			counts.Warn("simulating; some links failed", "error", *failure)
		} else if now != last {
			counts.Info("simulating")
		}
		last = now
	}
	return context.Cause(ctx)
}

type summary struct{ linked, running int }

func summarize(hosts []*host) (s summary) {
	for _, h := range hosts {
		linked, running := h.state()
		if s.running += running; linked {
			s.linked++
		}
	}
	return s
}

// complaints takes the errors that a link logs, which would otherwise be a line for each of thousands of nodes.
type complaints func(error)

func (c complaints) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		if err, ok := attribute.Value.Any().(error); ok {
			c(err)
		}
	}
	return nil
}

func (complaints) Enabled(context.Context, slog.Level) bool { return true }
func (c complaints) WithAttrs([]slog.Attr) slog.Handler     { return c }
func (c complaints) WithGroup(string) slog.Handler          { return c }
