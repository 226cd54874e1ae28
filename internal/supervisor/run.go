package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/supervisor/logfile"
)

// A run is one start of a task, from its request to its release. One goroutine drives it.
type run struct {
	server *server
	id     string
	wake   bell // the wishes have changed

	entry     entry
	tree      tree
	pumps     []*pump
	stop      *stop          // in progress
	standsFor syscall.Signal // see standIn

	// Under the server's lock.
	status status
	wishes wishes
}

type wishes struct {
	stop        *stop
	limits      logfile.Limits
	signals     []syscall.Signal
	interrupted bool
	released    bool
}

// stopBy keeps the first signal and the earliest deadline.
func (w *wishes) stopBy(next stop) {
	if w.stop != nil {
		if w.stop.Deadline.Before(next.Deadline) {
			return
		}
		next.Signal = w.stop.Signal
	}
	w.stop = &next
}

func (w *wishes) release() {
	w.released = true
	w.stopBy(stop{syscall.SIGKILL, time.Now()})
}

func (r *run) wished() wishes {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return r.wishes
}

func (r *run) publish(change func(*status)) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	change(&r.status)
	r.server.agent.put(r.status)
}

// record journals the run. If that fails we still know it, and a successor reports the exit as unknown.
func (r *run) record() { r.server.useDisk(func() { _ = r.server.journal.write(r.id, r.entry) }) }

func (r *run) start(spec *Spec) {
	var exited <-chan Exit
	var err error
	r.server.useDisk(func() { exited, err = r.spawn(spec) })
	if err != nil {
		r.closeLogs()
		r.removeGroup()
		r.server.journal.remove(r.id)
		r.publish(func(s *status) {
			s.Failure = &StartError{Message: err.Error(), Permanent: blamesSpec(err)}
			delete(r.server.runs, r.id)
		})
		r.settle()
		return
	}
	r.record()
	r.publish(func(s *status) { s.Started, s.Leader = r.entry.Started, r.entry.Leader })
	r.tree.follow(r.entry.Leader)
	r.watch(exited)
	r.finish()
}

func (r *run) spawn(spec *Spec) (exited <-chan Exit, err error) {
	r.entry.Started = time.Now()
	if err := r.server.journal.write(r.id, r.entry); err != nil {
		return nil, fmt.Errorf("cannot record the task's start: %s", err.Error())
	}
	files, err := r.makeLogs(spec.User)
	defer closeAll(files)
	if err != nil {
		return nil, fmt.Errorf("cannot open the task's logs: %s", err.Error())
	}
	if spec.Sandbox != nil {
		r.entry.Leader, exited, err = r.server.children.spawnIsolated(spec, files)
		return exited, err
	}
	if r.entry.Leader, exited, err = r.server.children.spawn(spec, r.entry.Tag, files); err != nil {
		return nil, fmt.Errorf("cannot start %s in %s: %w", spec.Path, spec.Dir, err)
	}
	return exited, nil
}

func blamesSpec(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	passing := []syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ETXTBSY}
	return ok && !slices.Contains(passing, errno)
}

// adopt takes over a run from the journal.
func (r *run) adopt() {
	e := &r.entry
	if e.Boot != r.server.boot {
		if e.Exit == nil {
			e.Exit = &Exit{Time: time.Now(), Unknown: true, Interrupted: true}
		}
		r.removeGroup() // a container's restart leaves it
		r.retire()
		return
	}
	r.server.useDisk(r.reopenLogs)
	if e.Leader.PID == 0 { // the last supervisor died just as it started the process
		e.Leader = r.tree.oldest()
		r.record()
		r.publish(func(s *status) { s.Leader = e.Leader })
	}
	if e.Leader.alive() { // or else its PID may be another's by now
		r.tree.follow(e.Leader)
	}
	if e.Exit == nil {
		exited := make(chan Exit, 1)
		go func() { exited <- e.Leader.await() }()
		r.watch(exited)
	}
	r.finish()
}

// watch carries out the wishes until the first process ends.
func (r *run) watch(exited <-chan Exit) {
	var deadline, lingering <-chan time.Time
	for {
		select {
		case exit := <-exited:
			exit.Interrupted = r.stop != nil && r.wished().interrupted
			r.explain(&exit)
			r.entry.Exit = &exit
			r.record()
			return
		case <-lingering:
			r.killLoneLeader()
		case <-deadline:
			r.standsFor = 0
			r.tree.signal(syscall.SIGKILL)
		case <-r.wake:
			r.passSignals()
			signalled := r.stop != nil
			if r.stop = r.wishedStop(); r.stop != nil {
				if !signalled {
					lingering = r.signalAll(r.stop.Signal)
				}
				deadline = time.After(time.Until(r.stop.Deadline))
			}
		}
	}
}

func (r *run) passSignals() {
	r.server.mu.Lock()
	signals := r.wishes.signals
	r.wishes.signals = nil
	r.server.mu.Unlock()
	for _, signal := range signals {
		if r.standIn(signal) {
			signal = syscall.SIGKILL
		}
		if r.entry.Leader.alive() {
			_ = syscall.Kill(r.entry.Leader.PID, signal) // fails only if it has just ended
		}
	}
}

func (r *run) wishedStop() *stop {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	if r.wishes.interrupted {
		r.wishes.stopBy(stop{r.entry.StopSignal, time.Now().Add(lastGrace)})
	}
	return r.wishes.stop
}

// finish ends what the first process left behind. Those that were asked to stop get the rest of their time.
func (r *run) finish() {
	if r.stop != nil {
		poll(func() bool { return r.tree.empty() || time.Now().After(r.wishedStop().Deadline) })
	}
	r.tree.kill()
	r.removeGroup()
	r.closeLogs()
	r.retire()
}

// retire reports the exit and keeps it until the agent has made it durable.
// Only an agent that is slow or absent costs a sync here.
func (r *run) retire() {
	r.publish(func(s *status) { s.Exit = r.entry.Exit })
	settled := false
	for patience := time.After(100 * time.Millisecond); !r.wished().released; {
		select {
		case <-r.wake:
		case <-patience:
			r.server.useDisk(func() { r.server.journal.sync(r.id) })
			r.settle()
			settled = true
		}
	}
	r.server.useDisk(func() { r.server.journal.remove(r.id) })
	r.server.mu.Lock()
	delete(r.server.runs, r.id)
	r.server.mu.Unlock()
	if !settled {
		r.settle()
	}
}

// settle says that the run no longer needs a supervisor.
func (r *run) settle() {
	r.server.mu.Lock()
	r.server.busy--
	r.server.mu.Unlock()
	r.server.settled.ring()
}
