package transport

import (
	"net"
	"sync"
)

// A Tally counts connections by the address that they come from. The zero value is ready.
type Tally struct {
	mu   sync.Mutex
	open map[string]int
}

// Add counts a connection, and reports whether its address is still within a limit, of which 0 is none.
func (t *Tally) Add(conn net.Conn, limit int) bool { return t.change(conn, 1) <= limit || limit == 0 }

// Remove undoes an Add, whatever that reported.
func (t *Tally) Remove(conn net.Conn) { t.change(conn, -1) }

func (t *Tally) change(conn net.Conn, by int) int {
	client, _, err := net.SplitHostPort(conn.RemoteAddr().String())
	if err != nil { // a Unix socket's callers cannot be told apart
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[string]int{}
	}
	if t.open[client] += by; t.open[client] == 0 {
		delete(t.open, client)
	}
	return t.open[client]
}
