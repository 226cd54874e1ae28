package supervisor

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/retry"
)

// A Client is the agent's end. It starts a supervisor when one is needed, and another if that dies.
type Client struct {
	journal   journal
	ephemeral bool
	logger    *slog.Logger
	needed    bell
	cancel    context.CancelFunc
	done      chan struct{}
	answered  chan struct{} // closed by answer, once a supervisor knows what to unmount or none can be had
	answer    func()

	mu      sync.Mutex
	runs    map[string]*Run
	outbox  *mailbox[request] // nil without a supervisor
	unmount string            // see UnmountAfterUs
}

// A session is a connection to one supervisor.
type session struct {
	conn    *net.UnixConn
	decoder *gob.Decoder
	sender  *sender
	runs    []status
	ended   <-chan struct{} // nil unless we started it
}

// Open takes up the runs that are recorded in a folder, which only one client
// may use at a time. The runs of an ephemeral client end when it does.
func Open(dir string, ephemeral bool, logger *slog.Logger) (*Client, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// The folder's mode is what keeps other users from the socket.
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	c := &Client{
		journal: journal(dir), ephemeral: ephemeral, logger: logger,
		needed: newBell(), done: make(chan struct{}), answered: make(chan struct{}), runs: map[string]*Run{},
	}
	c.answer = sync.OnceFunc(func() { close(c.answered) })
	ids, err := c.journal.ids()
	if err != nil {
		return nil, err
	}
	var first *session
	if len(ids) > 0 || c.journal.locked() {
		if first, err = c.connect(context.Background()); err != nil {
			return nil, err
		}
		for _, s := range first.runs {
			c.add(s.ID).update(s)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	go c.maintain(ctx, first)
	return c, nil
}

// Close hangs up. If the client is ephemeral, it waits for the runs and the supervisor to end.
func (c *Client) Close() {
	c.cancel()
	<-c.done
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runs {
		r.forget()
	}
}

// Runs lists the runs that have not been released.
func (c *Client) Runs() []*Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.runs))
}

// Prune releases the runs that are not to be kept.
func (c *Client) Prune(keep func(id string) bool) {
	for _, run := range c.Runs() {
		if !keep(run.ID()) {
			run.Release()
		}
	}
}

// UnmountAfterUs keeps a supervisor running to undo the tmpfs mounts in a folder, should this ephemeral client be killed.
// It waits until the supervisor knows, since a mount that is made before then could outlast us both.
func (c *Client) UnmountAfterUs(ctx context.Context, folder string) error {
	c.mu.Lock()
	if c.unmount == "" {
		c.unmount = folder
		c.outbox.put(request{Unmount: folder})
		c.needed.ring()
	}
	c.mu.Unlock()
	select {
	case <-c.answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Start starts a process, unless the ID already names one. The ID has to be fit for a file name.
func (c *Client) Start(ctx context.Context, id string, spec Spec) (*Run, error) {
	c.mu.Lock()
	r := c.runs[id]
	if r == nil {
		r = c.add(id)
		r.wish.Start = &spec
		r.send()
	}
	c.mu.Unlock()
	c.needed.ring()
	return r, r.awaitStart(ctx)
}

// Find returns the run that was started under an ID, or nil.
func (c *Client) Find(ctx context.Context, id string) *Run {
	c.mu.Lock()
	r := c.runs[id]
	c.mu.Unlock()
	if r == nil || r.awaitStart(ctx) != nil {
		return nil
	}
	return r
}

// maintain keeps a session open for as long as there are runs.
func (c *Client) maintain(ctx context.Context, s *session) {
	defer close(c.done)
	for pause := time.Duration(0); ; s = nil {
		var err error
		if s == nil {
			if !c.awaitNeed(ctx, pause) {
				return
			}
			s, err = c.connect(ctx)
		}
		began := time.Now()
		if err == nil {
			err = c.converse(ctx, s)
		} else {
			c.failUnsent(err)
		}
		if ctx.Err() != nil {
			return
		}
		c.logger.Warn("no supervisor; tasks keep running, and another will adopt them", "error", err)
		if pause = min(2*pause+time.Millisecond, 2*time.Second); time.Since(began) > time.Second {
			pause = 0
		}
	}
}

func (c *Client) awaitNeed(ctx context.Context, pause time.Duration) bool {
	retry.Sleep(ctx, pause)
	for ctx.Err() == nil {
		c.mu.Lock()
		needed := len(c.runs) > 0 || c.unmount != ""
		if c.mu.Unlock(); needed {
			return true
		}
		select {
		case <-ctx.Done():
		case <-c.needed:
		}
	}
	return false
}

// connect tries for a while, since the last supervisor may be on its way out.
func (c *Client) connect(ctx context.Context) (s *session, err error) {
	var reply welcome
	deadline := time.Now().Add(2 * time.Second)
	poll(func() bool {
		s, reply, err = c.greet(ctx)
		return err == nil || ctx.Err() != nil || time.Now().After(deadline)
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot reach the supervisor of %s: %w", c.journal, err)
	case reply.Format > format:
		err = newerFormat("the running supervisor", reply.Format)
	case reply.Refusal != "":
		err = errors.New(reply.Refusal)
	default:
		s.runs = reply.Runs
		return s, nil
	}
	_ = s.conn.Close()
	return nil, err
}

func (c *Client) greet(ctx context.Context) (_ *session, reply welcome, err error) {
	conn, ended, err := dial(c.journal)
	if err != nil {
		return nil, reply, err
	}
	s := &session{conn: conn, decoder: gob.NewDecoder(conn), sender: newSender(conn), ended: ended}
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	err = send(s.sender, request{Ephemeral: c.ephemeral})
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Second)) })()
	if err == nil {
		err = s.decoder.Decode(&reply)
	}
	if err != nil {
		_ = conn.Close()
		return nil, reply, err
	}
	return s, reply, conn.SetDeadline(time.Time{})
}

// converse runs a session until either end leaves it.
func (c *Client) converse(ctx context.Context, s *session) error {
	outbox := c.resume(s.runs)
	s.runs = nil
	sending, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		outbox.deliver(sending, s.sender)
		_ = s.conn.CloseWrite() // the supervisor hangs up once it has read everything
	})
	context.AfterFunc(sending, func() { _ = s.conn.SetDeadline(time.Now().Add(500 * time.Millisecond)) })

	err := c.receive(s.decoder)
	stop()
	wg.Wait()
	_ = s.conn.Close()
	if c.ephemeral && ctx.Err() != nil {
		c.awaitExit(s)
	}
	return err
}

func (c *Client) receive(decoder *gob.Decoder) error {
	for {
		var s status
		err := decoder.Decode(&s)
		c.mu.Lock()
		if err != nil {
			c.outbox = nil
			c.mu.Unlock()
			if errors.Is(err, io.EOF) {
				return errors.New("it ended")
			}
			return err
		}
		if s.ID == "" {
			c.answer()
		} else if r := c.runs[s.ID]; r != nil {
			r.update(s)
		}
		c.mu.Unlock()
	}
}

func (c *Client) awaitExit(s *session) {
	deadline := time.Now().Add(lastGrace + time.Second)
	if s.ended == nil {
		poll(func() bool { return !c.journal.locked() || time.Now().After(deadline) })
		return
	}
	select {
	case <-s.ended:
	case <-time.After(time.Until(deadline)):
	}
}

// resume squares our runs with those of a supervisor, and repeats every wish.
func (c *Client) resume(theirs []status) *mailbox[request] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outbox = newMailbox[request]()
	if c.unmount != "" {
		c.outbox.put(request{Unmount: c.unmount})
	}
	known := map[string]bool{}
	for _, s := range theirs {
		known[s.ID] = true
		if r := c.runs[s.ID]; r != nil {
			r.update(s)
		} else {
			c.outbox.put(request{ID: s.ID, Release: true})
		}
	}
	for id, r := range c.runs {
		switch {
		case known[id] || r.wish.Start != nil:
			r.send()
		case r.status.Started.IsZero():
			r.update(status{Failure: &StartError{Message: "the supervisor ended before it started the task"}})
		default: // someone has removed its entry
			r.update(status{Exit: &Exit{Time: time.Now(), Unknown: true}})
		}
	}
	return c.outbox
}

// failUnsent fails the starts that no supervisor can have heard of.
func (c *Client) failUnsent(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unmount != "" {
		c.answer() // the start that follows says why
	}
	for _, r := range c.runs {
		if r.wish.Start != nil && !r.sent {
			r.update(status{Failure: &StartError{Message: err.Error()}})
		}
	}
}
