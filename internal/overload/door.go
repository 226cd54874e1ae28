package overload

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/time/rate"
)

// memoryPerCaller is several times what a watch takes, so that connections leave most of the memory alone.
const memoryPerCaller = 128 << 10

var maxCallers = sync.OnceValue(func() int64 {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return math.MaxInt64 // the limit of open files still holds
	}
	return int64(memory.Total / memoryPerCaller)
})

// A Door decides which connections the HTTP servers of an agent take. The zero value is ready.
type Door struct {
	mu      sync.Mutex
	servers []*http.Server
	sweeps  rate.Sometimes
	leaving atomic.Int64 // those being turned away
}

// A Tally counts connections by the address that they come from.
type Tally interface {
	Add(conn net.Conn, limit int) (within bool)
	Remove(conn net.Conn)
}

// Guard returns the listeners that a server is to use in place of these. One
// address may have perClient connections among them, of which 0 is no limit.
func (d *Door) Guard(server *http.Server, open Tally, perClient func() int, listeners ...net.Listener) (guarded []net.Listener) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.servers, d.sweeps.Interval = append(d.servers, server), time.Second
	watch := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Remove(conn)
			callers.Add(-1)
		} else if watch != nil {
			watch(conn, state)
		}
	}
	for _, listener := range listeners {
		guarded = append(guarded, entrance{listener, d, open, perClient})
	}
	return guarded
}

type entrance struct {
	net.Listener
	door      *Door
	open      Tally
	perClient func() int
}

func (e entrance) Accept() (net.Conn, error) {
	for {
		conn, err := e.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !e.open.Add(conn, e.perClient()) {
			metrics.IncrCounter([]string{"agent", "http", "exceeded"}, 1)
			e.door.turnAway(conn, http.StatusTooManyRequests, "this address is over http_max_conns_per_client")
		} else if err := e.door.makeRoom(); err != nil {
			e.door.turnAway(conn, http.StatusServiceUnavailable, err.Error())
		} else {
			callers.Add(1)
			return conn, nil
		}
		e.open.Remove(conn)
	}
}

// makeRoom closes the idle connections if the agent is full, so that they cannot keep out those with work.
func (d *Door) makeRoom() error {
	if !short() && callers.Load() < maxCallers() {
		return nil
	}
	d.mu.Lock()
	d.sweeps.Do(func() {
		for _, server := range d.servers {
			server.SetKeepAlivesEnabled(false) // which closes them
			server.SetKeepAlivesEnabled(true)
		}
	})
	d.mu.Unlock()
	if callers.Load() >= maxCallers() {
		return Shed("memory", "it has as many connections as its memory allows")
	}
	return CheckFiles()
}

// turnAway hears the request out before it refuses, since a client takes an early reply or a reset for
// a broken connection. That holds a descriptor, so in a crush it only says its piece and hangs up.
func (d *Door) turnAway(conn net.Conn, status int, reason string) {
	reply := fmt.Sprintf("HTTP/1.1 %d %s\r\nRetry-After: %s\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s",
		status, http.StatusText(status), RetryAfter, len(reason), reason)
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if d.leaving.Add(1) > int64(min(fileLimit()/32, 1024)) {
		d.leaving.Add(-1)
		if _, secure := conn.(*tls.Conn); !secure { // or a handshake would hold up the listener
			_, _ = io.WriteString(conn, reply)
		}
		_ = conn.Close()
		return
	}
	go func() { // the deadline ends it
		defer d.leaving.Add(-1)
		defer conn.Close()
		in := bufio.NewReader(io.LimitReader(conn, smallBody))
		_, _ = http.ReadRequest(in)
		_, _ = io.WriteString(conn, reply)
		_, _ = io.Copy(io.Discard, in)
	}()
}
