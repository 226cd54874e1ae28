package fleet

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/overload"
)

// An arrival is a connection whose first message has been read.
type arrival struct {
	conn  nodelink.Conn
	first *nodelink.Up
}

// Admit takes over a connection from a node, on any server. Only the leader keeps
// it: another names the leader, and hangs up if there is none in time.
func (h *Hub) Admit(ctx context.Context, raw net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	keepOpen := context.AfterFunc(ctx, func() { _ = raw.Close() })
	if overload.Exhausted() {
		h.warnings.Do(func() { h.config.Logger.Warn("turning nodes away; raise the server's limit of open files") })
		return
	}
	conn := nodelink.Conn{Conn: raw}
	first, err := h.turns.receive(conn, nodelink.Patience)
	if err != nil {
		return
	}
	if first.Lookout > 0 {
		h.lookOut(conn, first.Lookout)
		return
	}
	seat, err := h.config.Cluster.AwaitLeader(ctx)
	switch {
	case err != nil:
	case !seat.Local:
		_ = conn.Send(&nodelink.Down{Leader: seat.Address}) // the node tries again otherwise
	default:
		select {
		case h.arrivals <- arrival{conn, first}:
			keepOpen()
		case <-seat.Held.Done():
		}
	}
}

// lookOut names the leader of a later term when there is one, unless the connection ends first.
func (h *Hub) lookOut(conn nodelink.Conn, term uint64) {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if conn.SetDeadline(time.Time{}) == nil {
			_, _ = io.ReadFull(conn, make([]byte, 1)) // the node sends no more
		}
	}()
	for {
		seat := h.config.Cluster.Seat()
		if seat.Term > term {
			_ = conn.Send(&nodelink.Down{Leader: seat.Address}) // the node's own timeout remains
			return
		}
		select {
		case <-seat.Held.Done():
		case <-gone:
			return
		}
		select {
		case <-h.config.Cluster.Stopped():
			return
		default:
		}
	}
}
