package supervisor

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/muster/muster/internal/cgroup"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// A Run is the agent's handle on one start of a task. It stays good across supervisors.
type Run struct {
	client        *Client
	started, done chan struct{}

	// Under the client's lock.
	wish   request
	sent   bool
	status status
	fifos  []uintptr
}

func (c *Client) add(id string) *Run {
	r := &Run{client: c, wish: request{ID: id}, started: make(chan struct{}), done: make(chan struct{})}
	c.runs[id] = r
	return r
}

// ID is the name that the run was started under.
func (r *Run) ID() string { return r.wish.ID }

// Started is when the process started.
func (r *Run) Started() time.Time { return r.status.Started }

// Done is closed when every process of the run is gone and its logs are in their files.
func (r *Run) Done() <-chan struct{} { return r.done }

// Exit says how the run ended, once it is done.
func (r *Run) Exit() Exit { return *r.status.Exit }

// Stop sends a signal to every process of the run, and kills those that remain at the deadline.
func (r *Run) Stop(signal syscall.Signal, deadline time.Time) {
	r.change(func() { r.wish.Stop = &stop{signal, deadline} })
}

// Signal sends a signal to the first process, at most once.
func (r *Run) Signal(signal syscall.Signal) {
	r.change(func() { r.wish.Signals = append(r.wish.Signals, signal) })
}

// Group is the control group of a run in a sandbox.
func (r *Run) Group() cgroup.Group {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	return r.status.Group
}

// Join starts a child of the caller in the run's sandbox.
func (r *Run) Join(box *sandbox.Spec, command sandbox.Command) (pid int, err error) {
	r.client.mu.Lock()
	leader := r.status.Leader
	r.client.mu.Unlock()
	return box.Join(leader.PID, leader.alive, command)
}

// LimitLogs changes the limits on the run's log files.
func (r *Run) LimitLogs(limits logfile.Limits) { r.change(func() { r.wish.Limits = &limits }) }

// Release kills the run if it is not done, and has it forgotten. Until then
// its exit is kept, so call it only once that is recorded elsewhere.
func (r *Run) Release() {
	r.change(func() {
		r.wish.Release = true
		r.forget()
	})
}

func (r *Run) change(wish func()) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	wish()
	r.send()
}

func (r *Run) send() {
	if r.client.outbox != nil {
		r.client.outbox.put(r.wish)
		r.sent, r.wish.Signals = true, nil
	}
}

func (r *Run) awaitStart(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.started:
	}
	if r.status.Failure != nil {
		return r.status.Failure
	}
	return nil
}

// update sets each field of the status at most once, before the channel that guards it is closed.
func (r *Run) update(s status) {
	r.status.Leader, r.status.Group = cmp.Or(s.Leader, r.status.Leader), cmp.Or(s.Group, r.status.Group) // read under the lock
	if s.Failure != nil && r.status.Started.IsZero() {
		r.status.Failure = s.Failure
		r.forget()
		close(r.started)
	}
	if !s.Started.IsZero() && r.status.Started.IsZero() {
		r.status.Started, r.wish.Start = s.Started, nil
		r.holdFIFOs()
		close(r.started)
	}
	if s.Exit != nil && r.status.Exit == nil {
		r.status.Exit = s.Exit
		close(r.done)
	}
}

// holdFIFOs keeps the last words of a task that ends while there is no
// supervisor: a FIFO is emptied when nobody has it open.
func (r *Run) holdFIFOs() {
	for _, path := range r.client.journal.fifos(r.ID()) {
		if fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
			r.fifos = append(r.fifos, uintptr(fd))
		}
	}
}

func (r *Run) forget() {
	closeAll(r.fifos)
	r.fifos = nil
	delete(r.client.runs, r.ID())
}
