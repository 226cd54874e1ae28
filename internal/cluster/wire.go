package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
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

// Dial starts a connection with the ID of the server that it is for. Raft goes by the address alone, and would
// send its log to a stranger there, or count the vote of one that has been wiped and has forgotten its promises.
func (s stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	c := s.cluster
	<-c.opened
	server, listed := c.find(func(s raft.Server) bool { return s.Address == address })
	if !listed {
		return nil, fmt.Errorf("%s is no longer in the configuration", address)
	}
	ctx, cancel := context.WithTimeout(c.alive, timeout)
	defer cancel()
	conn, err := c.config.Dial(ctx, string(address), transport.Raft)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(server.ID))
	if _, err := conn.Write(sum[:]); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return transport.Bind(c.alive, conn), nil // or Raft's shutdown would wait for a server that is paused
}

func (s stream) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return addressed{conn, sync.OnceValue(func() error {
		var sum [sha256.Size]byte
		if _, err := io.ReadFull(conn, sum[:]); err != nil {
			return err
		}
		if sum != sha256.Sum256([]byte(s.cluster.ID())) {
			return fmt.Errorf("%s expects a server with another ID at this address", conn.RemoteAddr())
		}
		return nil
	})}, nil
}

// An addressed connection yields nothing unless it is meant for this server.
type addressed struct {
	net.Conn
	check func() error
}

func (a addressed) Read(p []byte) (int, error) {
	if err := a.check(); err != nil {
		return 0, err
	}
	return a.Conn.Read(p)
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
		if seat.Held.Err() != nil || c.verify(seat.Term) != nil {
			return ErrNoLeader
		}
	}
	return nil
}

// verify has one question open at a time. Raft's heartbeats wait while it answers them, each in turn.
func (c *Cluster) verify(term uint64) error {
	_, err, _ := c.verifying.Do(strconv.FormatUint(term, 10), func() (any, error) { return nil, c.await(c.raft.VerifyLeader()) })
	return err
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
