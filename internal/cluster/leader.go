package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/store"
)

// A Controller is work that only the leader does. It runs until the context ends
// with the term, and what it writes applies in that term or not at all.
type Controller func(ctx context.Context, log store.Writer) error

// Duties is all that a leader does.
type Duties struct {
	// Prepare finishes before the controllers start and any request is served.
	Prepare     Controller
	Controllers []Controller
}

// Lead has the server do its duties whenever it is the leader.
func (c *Cluster) Lead(duties Duties) {
	c.running.Go(func() {
		for leading := false; c.alive.Err() == nil; {
			if leading {
				leading = c.serveTerm(duties)
				continue
			}
			select {
			case leading = <-c.raft.LeaderCh():
			case <-c.alive.Done():
			}
		}
	})
}

// serveTerm returns when all the work of a term has stopped, and says whether the server leads again.
func (c *Cluster) serveTerm(duties Duties) (leading bool) {
	ctx, endTerm := context.WithCancel(c.alive)
	ended := make(chan error, 1)
	go func() { ended <- c.govern(ctx, duties) }()
	select {
	case leading = <-c.raft.LeaderCh():
		endTerm()
		<-ended
		return leading
	case interlude := <-c.interludes:
		endTerm()
		<-ended
		interlude()
		return c.raft.State() == raft.Leader
	case err := <-ended:
		endTerm()
		if c.alive.Err() != nil {
			return false
		}
		if errors.Is(err, ErrNoLeader) || errors.Is(err, raft.ErrLeadershipLost) || c.raft.State() != raft.Leader {
			return c.raft.State() == raft.Leader // the work noticed the end of the term first
		}
		c.config.Logger.Error("cannot do the leader's work; handing over", "error", err)
		if c.handOver(c.alive, c.otherVoters()...) != nil {
			select { // there is nobody else, so try again
			case <-time.After(time.Second):
			case <-c.alive.Done():
			}
		}
		return c.raft.State() == raft.Leader
	}
}

func (c *Cluster) govern(ctx context.Context, duties Duties) error {
	log := termWriter{c, c.raft.CurrentTerm()}
	if err := c.await(c.raft.Barrier(0)); err != nil {
		return fmt.Errorf("applying the log: %w", err)
	}
	if err := c.correctAddress(); err != nil {
		return err
	}
	if err := duties.Prepare(ctx, log); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, control := range duties.Controllers {
		group.Go(func() error { return control(ctx, log) })
	}
	pilot := c.newPilot()
	c.pilot.Store(pilot)
	group.Go(func() error { pilot.run(ctx); return nil })
	c.config.Logger.Info("leading the cluster", "term", log.term)
	c.establish(log.term)
	<-ctx.Done()
	c.establish(0)
	return group.Wait()
}

// correctAddress records that the server has come back at another address.
func (c *Cluster) correctAddress() error {
	for _, server := range c.servers() {
		if server.ID == c.disk.serverID && server.Address != c.wire.LocalAddr() {
			return c.await(c.raft.AddVoter(server.ID, c.wire.LocalAddr(), 0, 0))
		}
	}
	return nil
}

type termWriter struct {
	cluster *Cluster
	term    uint64
}

func (w termWriter) Write(ctx context.Context, command store.Command) (uint64, error) {
	entry := store.NewEntry(command)
	entry.Fence = w.term
	return w.cluster.write(ctx, entry)
}
