package test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A switchboard stands in front of servers' RPC ports, and can cut one off from the others.
// Like a network that drops packets, it tells nobody, and what was held up arrives late.
type switchboard struct {
	mu       sync.Mutex
	changed  *sync.Cond
	isolated string         // a server's name
	names    map[int]string // by process ID
	delay    atomic.Int64   // in each direction, as a Duration
}

func newSwitchboard() *switchboard {
	s := &switchboard{names: map[int]string{}}
	s.changed = sync.NewCond(&s.mu)
	return s
}

func (s *switchboard) isolate(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isolated = name
	s.changed.Broadcast()
}

// introduce tells whose connections come from a process.
func (s *switchboard) introduce(m *member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[m.process.Process.Pid] = m.Name
}

// serve passes a listener's connections on to a server, until the listener is closed.
func (s *switchboard) serve(listener net.Listener, name, address string) {
	for {
		in, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer in.Close()
			caller := s.caller(in)
			out, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			defer out.Close()
			if caller != "" {
				go s.carry(in, out, caller, name)
				s.carry(out, in, caller, name)
			}
		}()
	}
}

func (s *switchboard) carry(to, from net.Conn, ends ...string) {
	defer to.Close()
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if wire <- (packet{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(s.delay.Load()))}); err != nil {
				return
			}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		s.mu.Lock()
		for slices.Contains(ends, s.isolated) && ends[0] != ends[1] {
			s.changed.Wait()
		}
		s.mu.Unlock()
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close() // which ends the wire
		}
	}
}

// caller names the server that made a connection, by finding the process that holds its other end.
func (s *switchboard) caller(conn net.Conn) string {
	from, to := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	sockets, _ := os.ReadFile("/proc/net/tcp") // a caller that is not found is hung up on, and calls again
	for line := range strings.Lines(string(sockets)) {
		const local, remote, inode = 1, 2, 9
		fields := strings.Fields(line)
		if strings.HasSuffix(fields[local], fmt.Sprintf(":%04X", from.Port)) && strings.HasSuffix(fields[remote], fmt.Sprintf(":%04X", to.Port)) {
			if name := s.holder("socket:[" + fields[inode] + "]"); name != "" {
				return name
			}
		}
	}
	return ""
}

func (s *switchboard) holder(socket string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid, name := range s.names {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			if target, _ := os.Readlink(file); target == socket {
				return name
			}
		}
	}
	return ""
}
