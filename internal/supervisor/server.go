package supervisor

import (
	"context"
	"encoding/gob"
	"net"
	"sync"
	"time"

	"github.com/muster/muster/internal/tmpfs"
)

// lastGrace is the time that tasks get to end once an ephemeral agent is gone.
const lastGrace = 2 * time.Second

// A server is the supervisor's end. Its goroutines end with the process.
type server struct {
	journal  journal
	boot     string
	children *children
	census   census
	disk     chan struct{} // bounds the threads that wait for the disk
	settled  bell          // a run needs us no longer
	unmount  string        // see request

	mu    sync.Mutex
	runs  map[string]*run
	busy  int              // runs that are not settled
	agent *mailbox[status] // nil without one
}

func newServer(j journal) *server {
	return &server{
		journal: j, boot: BootID(), children: newChildren(),
		disk: make(chan struct{}, 4), settled: newBell(), runs: map[string]*run{},
	}
}

// serve returns when there is neither an agent nor a task. It takes one agent
// at a time, so all that a dead one asked is known before the next is welcomed.
func (s *server) serve(listener net.Listener) error {
	conn, err := listener.Accept() // the agent that started us has connected already
	if err != nil {
		return err
	}
	entries, err := s.journal.load(s.boot)
	if err != nil {
		_ = gob.NewDecoder(conn).Decode(new(request))
		return send(newSender(conn), welcome{Format: format, Refusal: err.Error()})
	}
	s.mu.Lock()
	for id, e := range entries {
		r := s.add(id, e)
		r.status.Started, r.status.Leader = e.Started, e.Leader
		go r.adopt()
	}
	s.mu.Unlock()

	agents := make(chan net.Conn)
	go accept(listener, agents)
	for ; conn != nil; conn = s.nextAgent(agents) {
		s.unmount = "" // the next agent may be using the mounts
		if ephemeral := s.converse(conn); ephemeral {
			s.interruptAll()
		}
	}
	if s.unmount != "" {
		tmpfs.UnmountAll(s.unmount)
	}
	return nil
}

func accept(listener net.Listener, agents chan<- net.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		agents <- conn
	}
}

// nextAgent waits for one while any run needs us.
func (s *server) nextAgent(agents <-chan net.Conn) net.Conn {
	for {
		s.mu.Lock()
		idle := s.busy == 0
		s.mu.Unlock()
		if idle {
			return nil
		}
		select {
		case conn := <-agents:
			return conn
		case <-s.settled:
		}
	}
}

// converse serves an agent until it hangs up.
func (s *server) converse(conn net.Conn) (ephemeral bool) {
	defer conn.Close()
	decoder, to := gob.NewDecoder(conn), newSender(conn)
	var greeting request
	if decoder.Decode(&greeting) != nil {
		return false
	}

	reply, agent := welcome{Format: format}, newMailbox[status]()
	s.mu.Lock()
	for _, r := range s.runs {
		reply.Runs = append(reply.Runs, r.status)
	}
	s.agent = agent
	s.mu.Unlock()
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	if send(to, reply) == nil {
		go agent.deliver(ctx, to)
	}

	for {
		var wish request
		err := decoder.Decode(&wish)
		s.mu.Lock()
		if err != nil {
			s.agent = nil
			s.mu.Unlock()
			return greeting.Ephemeral
		}
		s.handle(wish)
		s.mu.Unlock()
	}
}

func (s *server) handle(wish request) {
	r, known := s.runs[wish.ID]
	switch {
	case wish.Unmount != "":
		s.unmount = wish.Unmount
		s.agent.put(status{})
		return
	case known && wish.Start != nil:
		s.agent.put(r.status)
	case wish.Start != nil:
		e := entry{Boot: s.boot, Tag: newTag(), StopSignal: wish.Start.StopSignal, Logs: wish.Start.Logs}
		if box := wish.Start.Sandbox; box != nil {
			e.Group = box.Group
		}
		r = s.add(wish.ID, e)
		go r.start(wish.Start)
	case !known:
		return
	}
	if wish.Limits != nil {
		r.wishes.limits = *wish.Limits
	}
	r.wishes.signals = append(r.wishes.signals, wish.Signals...)
	if wish.Stop != nil {
		r.wishes.stopBy(*wish.Stop)
	}
	if wish.Release {
		r.wishes.release()
	}
	r.wake.ring()
}

func (s *server) add(id string, e entry) *run {
	r := &run{
		server: s, id: id, entry: e, wake: newBell(), tree: tree{census: &s.census, tag: e.Tag, cgroup: e.Group},
		status: status{ID: id, Group: e.Group}, wishes: wishes{limits: e.Logs.Limits},
	}
	s.runs[id] = r
	s.busy++
	return r
}

func (s *server) interruptAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		r.wishes.interrupted = true
		r.wake.ring()
	}
}

// useDisk runs work that may block a thread.
func (s *server) useDisk(work func()) {
	s.disk <- struct{}{}
	defer func() { <-s.disk }()
	work()
}
