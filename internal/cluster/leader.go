package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// ErrNoLeader refuses a request that no leader took.
var ErrNoLeader = model.Unavailablef("No cluster leader")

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
		c.config.Logger.Error("cannot do the leader's work; handing over", "error", err)
		if c.raft.LeadershipTransfer().Error() != nil {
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
	c.config.Logger.Info("leading the cluster", "term", log.term)
	c.seat.set(true)
	<-ctx.Done()
	c.seat.set(false)
	return group.Wait()
}

// correctAddress records that the server has come back at another address.
func (c *Cluster) correctAddress() error {
	for _, server := range c.raft.GetConfiguration().Configuration().Servers {
		if server.ID == c.disk.serverID && server.Address != c.transport.LocalAddr() {
			return c.await(c.raft.AddVoter(server.ID, c.transport.LocalAddr(), 0, 0))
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

// electionPatience is how long a request waits for a leader.
const electionPatience = 10 * time.Second

// AwaitLeadership returns once this server leads and has applied the whole log.
func (c *Cluster) AwaitLeadership(ctx context.Context) error {
	leading, changed := c.seat.get()
	if leading {
		return nil
	}
	for deadline := time.After(electionPatience); !leading; leading, changed = c.seat.get() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.alive.Done():
			if fault := c.Fault(); fault != nil {
				return fault
			}
			return ErrNoLeader
		case <-deadline:
			return ErrNoLeader
		}
	}
	return nil
}

// A seat says whether this server is an established leader.
type seat struct {
	mu      sync.Mutex
	leading bool
	changed chan struct{}
}

func (s *seat) get() (leading bool, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.leading, s.changed
}

func (s *seat) set(leading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
	}
	s.leading, s.changed = leading, nil
}
