// Package supervisor holds a node's task processes and their logs.
//
// There is one supervisor process for a node. The agent starts it at the first
// task and talks to it through a Client. Either can die and be replaced without
// a task noticing: the agent because the supervisor keeps each exit until it is
// released, and the supervisor because of its journal.
package supervisor

import (
	"bufio"
	"context"
	"encoding/gob"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/cgroup"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// format is the version of the journal and of the messages. An upgraded agent
// meets the supervisor of the old binary, so fields may be added but not changed.
const format = 1

// A Spec says how to start a process.
type Spec struct {
	Path        string
	Args, Env   []string // Args begins with the program's name
	Dir         string
	User        *syscall.Credential // nil for the agent's own
	OOMScoreAdj int
	Cores       []uint16       // to pin it to, if any
	StopSignal  syscall.Signal // for when an ephemeral agent is gone
	Logs        Logs
	// NetworkNamespace is the path of the one to start it in, or "" for the host's.
	NetworkNamespace string
	// Sandbox, if set, is where Args and Dir are looked for. Path then stays
	// empty, so that a supervisor that knows no sandboxes starts nothing.
	Sandbox *sandbox.Spec
}

// Logs says where output goes. The zero value discards it.
type Logs struct {
	Root           string // the folder that the files cannot leave
	Stdout, Stderr logfile.Series
	Limits         logfile.Limits
}

// An Exit is how a run ended.
type Exit struct {
	Time   time.Time
	Code   int // 128 plus the signal, if one ended it
	Signal syscall.Signal
	// Unknown says that no supervisor learnt its status, so Code means nothing.
	Unknown bool
	// Interrupted says that it ended with the machine, or with an ephemeral agent.
	Interrupted bool
	// OOMKilled says that the kernel killed it, or a process of it, for want of memory.
	OOMKilled bool `json:",omitempty"`
	// Reason is what its driver knows besides, as a clause for people.
	Reason string `json:",omitempty"`
}

// A StartError says why there is no process.
type StartError struct {
	Message   string
	Permanent bool // the spec is at fault, not the state of the machine
}

func (e *StartError) Error() string { return e.Message }

// A request is the agent's wish for one run. Repeating it changes nothing, unless it has Signals.
type request struct {
	Ephemeral bool // only in the greeting, which has no ID
	// Unmount, in a request without an ID, names a folder whose tmpfs mounts are to end with an ephemeral agent.
	// A status without an ID answers it.
	Unmount string

	ID      string
	Start   *Spec
	Stop    *stop
	Limits  *logfile.Limits
	Signals []syscall.Signal // for the first process
	Release bool             // kill it if need be, and forget it
}

type stop struct {
	Signal   syscall.Signal
	Deadline time.Time
}

// A welcome answers the greeting. A status follows at each change.
type welcome struct {
	Format  int
	Refusal string
	Runs    []status
}

// A status is the progress of one run.
type status struct {
	ID      string
	Started time.Time
	Leader  process
	Group   cgroup.Group
	Failure *StartError // the run is forgotten already
	Exit    *Exit       // all its processes are gone and its logs are in their files
}

// A mailbox queues messages, so that neither end ever waits for the other to read.
type mailbox[T any] struct {
	mu    sync.Mutex
	queue []T
	wake  bell
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{wake: newBell()} }

// put queues a message. A nil mailbox, which stands for no connection, drops it.
func (m *mailbox[T]) put(message T) {
	if m == nil {
		return
	}
	m.mu.Lock()
	m.queue = append(m.queue, message)
	m.mu.Unlock()
	m.wake.ring()
}

// deliver writes messages until the context has ended and none is left.
func (m *mailbox[T]) deliver(ctx context.Context, to *sender) {
	for last := false; !last; {
		select {
		case <-m.wake:
		case <-ctx.Done():
			last = true
		}
		m.mu.Lock()
		queue := m.queue
		m.queue = nil
		m.mu.Unlock()
		if send(to, queue...) != nil {
			return // the reader sees the broken connection too
		}
	}
}

type sender struct {
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func newSender(w io.Writer) *sender {
	buffer := bufio.NewWriter(w)
	return &sender{buffer, gob.NewEncoder(buffer)}
}

func send[T any](to *sender, messages ...T) error {
	for i := range messages {
		if err := to.encoder.Encode(&messages[i]); err != nil {
			return err
		}
	}
	return to.buffer.Flush()
}

// A bell wakes one goroutine to look again. Rings coalesce.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
