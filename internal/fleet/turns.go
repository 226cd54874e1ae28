package fleet

import (
	"runtime"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
)

// turns let only a few links compute at a time. The runtime gives every goroutine its slice in order,
// so when thousands of links have news at once, Raft's heartbeats would wait for them all.
type turns struct {
	mu      sync.Mutex
	taken   int
	waiting []func()
}

// ask calls begin, which must not wait, once it is its turn. That lasts until end.
func (t *turns) ask(begin func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken >= runtime.GOMAXPROCS(0) {
		t.waiting = append(t.waiting, begin)
		return
	}
	t.taken++
	begin()
}

func (t *turns) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		t.taken--
		return
	}
	t.waiting[0]()
	t.waiting[0], t.waiting = nil, t.waiting[1:]
}

// do runs work that waits for nothing.
func (t *turns) do(work func()) {
	begun := make(chan struct{})
	t.ask(func() { close(begun) })
	<-begun
	defer t.end()
	work()
}

// quickFrame is the longest that is decoded out of turn. It holds a heartbeat or a report or two.
const quickFrame = 512

// receive reads a node's next message.
func (t *turns) receive(conn nodelink.Conn, timeout time.Duration) (*nodelink.Up, error) {
	frame, err := conn.ReadFrame(timeout)
	if err != nil {
		return nil, err
	}
	message := new(nodelink.Up)
	if len(frame) <= quickFrame {
		return message, model.Unpack(frame, message)
	}
	t.do(func() { err = model.Unpack(frame, message) })
	return message, err
}
