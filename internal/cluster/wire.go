package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/transport"
)

// A stream is Raft's share of the RPC port.
type stream struct {
	net.Listener
	cluster *Cluster
}

func (s stream) Addr() net.Addr  { return s }
func (s stream) Network() string { return "tcp" }
func (s stream) String() string  { return s.cluster.config.Address }

// Dial returns a connection that ends with the server, since Raft's shutdown waits for every call in progress.
func (s stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.cluster.alive, timeout)
	defer cancel()
	conn, err := s.cluster.config.Credentials.Dial(ctx, string(address), transport.Raft)
	if err != nil {
		return nil, err
	}
	return transport.Bind(s.cluster.alive, conn), nil
}

// A wire is Raft's transport, which notes when each server last acknowledged this one as its leader.
type wire struct {
	*raft.NetworkTransport

	mu   sync.Mutex
	acks map[raft.ServerID]ack
}

type ack struct {
	term  uint64
	asked time.Time
}

func (w *wire) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	asked := time.Now()
	err := w.NetworkTransport.AppendEntries(id, to, request, reply)
	if err == nil && reply.Term <= request.Term {
		w.mu.Lock()
		defer w.mu.Unlock()
		if asked.After(w.acks[id].asked) {
			w.acks[id] = ack{request.Term, asked}
		}
	}
	return err
}

// Confirm returns once a quorum has acknowledged this server as the leader of the seat's term, in
// answer to a question put after the call. A read that follows is linearizable. Callers share heartbeats.
//
// Raft's own verification only serves to send those: it also counts servers
// without a vote, and answers that were on their way while this process was paused.
func (c *Cluster) Confirm(ctx context.Context, seat Seat) error {
	for since := time.Now(); !c.acknowledged(seat.Term, since); {
		if err := ctx.Err(); err != nil {
			return err
		}
		if seat.Held.Err() != nil || c.await(c.raft.VerifyLeader()) != nil {
			return ErrNoLeader
		}
	}
	return nil
}

func (c *Cluster) acknowledged(term uint64, since time.Time) bool {
	servers := c.servers()
	c.wire.mu.Lock()
	defer c.wire.mu.Unlock()
	margin := 0
	for _, server := range servers {
		switch ack := c.wire.acks[server.ID]; {
		case server.Suffrage != raft.Voter:
		case server.ID == c.disk.serverID, ack.term == term && ack.asked.After(since):
			margin++
		default:
			margin--
		}
	}
	return margin > 0
}
