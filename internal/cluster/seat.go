package cluster

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/model"
)

// ErrNoLeader refuses a request that no leader took.
var ErrNoLeader = model.Unavailablef("No cluster leader")

// ElectionPatience is how long a request waits for a leader.
const ElectionPatience = 10 * time.Second

// A Seat says who leads, as far as this server knows. This server itself
// is named only once it has applied the whole log and started its controllers.
type Seat struct {
	Address string // the leader's RPC address, or "" for nobody
	Local   bool
	Term    uint64
	// Held ends when any of this changes.
	Held context.Context
}

type seating struct {
	mu          sync.Mutex
	seat        Seat
	vacate      context.CancelFunc
	established uint64 // the term in which this server is ready to lead
}

// Seat says who leads now.
func (c *Cluster) Seat() Seat {
	c.seating.mu.Lock()
	defer c.seating.mu.Unlock()
	return c.seating.seat
}

// AwaitLeader waits out an election.
func (c *Cluster) AwaitLeader(ctx context.Context) (Seat, error) {
	seat := c.Seat()
	if seat.Address != "" {
		return seat, nil
	}
	for deadline := time.After(ElectionPatience); seat.Address == ""; seat = c.Seat() {
		select {
		case <-seat.Held.Done():
		case <-ctx.Done():
			return seat, ctx.Err()
		case <-deadline:
			return seat, ErrNoLeader
		}
		if fault := c.Fault(); fault != nil {
			return seat, fault
		} else if c.alive.Err() != nil {
			return seat, ErrNoLeader
		}
	}
	return seat, nil
}

// establish says that this server is ready to lead in a term, or with 0 that it is not.
func (c *Cluster) establish(term uint64) {
	c.seating.mu.Lock()
	c.seating.established = term
	c.seating.mu.Unlock()
	c.reseat()
}

// reseat brings the seat up to date with Raft.
func (c *Cluster) reseat() {
	s := &c.seating
	s.mu.Lock()
	defer s.mu.Unlock()
	address, id := c.raft.LeaderWithID()
	next := Seat{Address: string(address), Local: id == c.disk.serverID, Term: c.raft.CurrentTerm(), Held: s.seat.Held}
	if address == "" || next.Local && next.Term != s.established {
		next = Seat{Held: s.seat.Held}
	}
	if s.vacate != nil {
		if next == s.seat {
			return
		}
		s.vacate()
	}
	next.Held, s.vacate = context.WithCancel(c.alive)
	s.seat = next
}

// observe follows Raft's changes of leader and of peers.
func (c *Cluster) observe() {
	news := make(chan raft.Observation, 1) // one that is dropped is covered by the one that waits
	c.raft.RegisterObserver(raft.NewObserver(news, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.PeerObservation); ok {
			c.notePeers()
		}
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	c.reseat()
	c.running.Go(func() {
		for {
			select {
			case <-news:
				c.reseat()
			case <-c.alive.Done():
				return
			}
		}
	})
}

// watchLeader calls an election as soon as the leader has been silent for the timeout, which is
// when a leader that is cut off steps down. By itself Raft looks only every one to two timeouts.
func (c *Cluster) watchLeader() {
	for c.alive.Err() == nil {
		seat := c.Seat()
		var due <-chan time.Time
		if seat.Address != "" && !seat.Local {
			// The random part keeps the followers from splitting the vote.
			due = time.After(max(c.timeout-time.Since(c.raft.LastContact()), 0) + c.timeout/30 + rand.N(c.timeout/4))
		}
		select {
		case <-seat.Held.Done():
		case <-due:
			if time.Since(c.raft.LastContact()) >= c.timeout {
				c.checkTimeout()
			}
		}
	}
}

// checkTimeout makes Raft look at its heartbeat timeout now, as it does whenever that is lowered.
func (c *Cluster) checkTimeout() {
	settings := c.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{c.timeout + 1, c.timeout} {
		settings.HeartbeatTimeout, settings.ElectionTimeout = timeout, timeout
		_ = c.raft.ReloadConfig(settings) // both are valid
	}
}

// LastContact is how long ago this server heard from a leader, which is 0 on the leader.
func (c *Cluster) LastContact() time.Duration {
	if c.raft.State() == raft.Leader {
		return 0
	}
	if last := c.raft.LastContact(); !last.IsZero() {
		return time.Since(last)
	}
	return time.Since(c.started)
}
