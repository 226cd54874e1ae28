package supervisor

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sandbox"
)

// spawnIsolated starts a process in its sandbox.
func (c *children) spawnIsolated(spec *Spec, files []uintptr) (leader process, exited <-chan Exit, err error) {
	command := sandbox.Command{Args: spec.Args, Env: spec.Env, Dir: spec.Dir, User: spec.User, Stdio: [3]uintptr(files)}
	// Only the fork is under the lock, so that a mount that hangs holds up no other task.
	leader.PID, err = spec.Sandbox.Start(command, spec.NetworkNamespace, func(fork func() (int, error)) (int, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		pid, err := fork()
		if err == nil {
			exited = c.list(pid)
		}
		return pid, err
	})
	if err != nil && exited != nil {
		<-exited // or its control group could not be removed
	}
	leader.Born, _ = inspect(leader.PID) // not above, where the thread is inside the sandbox
	return leader, exited, err
}

// standIn reports whether the first process is immune to a signal, being PID 1 of its
// namespace. It is then for the caller to kill it, and its exit will name that signal.
func (r *run) standIn(signal syscall.Signal) bool {
	if r.entry.Group == "" || !r.entry.Leader.alive() || !sandbox.Immune(r.entry.Leader.PID, signal) {
		return false
	}
	r.standsFor = signal
	return true
}

// signalAll begins a stop. The death of a PID 1 kills its whole namespace, so an immune one
// is only frozen until the others have had their time. Then the ticks say when to look for that.
func (r *run) signalAll(signal syscall.Signal) (ticks <-chan time.Time) {
	if r.standIn(signal) {
		_ = syscall.Kill(r.entry.Leader.PID, syscall.SIGSTOP) // fails only if it has just ended
		ticks = time.Tick(5 * time.Millisecond)
	}
	r.tree.signal(signal)
	return ticks
}

func (r *run) killLoneLeader() {
	if living, _ := r.tree.look(); slices.Equal(living, []int{r.entry.Leader.PID}) {
		r.tree.signal(syscall.SIGKILL)
	}
}

// explain adds to an exit what only the sandbox knows.
func (r *run) explain(exit *Exit) {
	switch {
	case r.standsFor != 0 && exit.Signal == syscall.SIGKILL:
		exit.Signal, exit.Code = r.standsFor, 128+int(r.standsFor)
	case r.entry.Group != "" && r.stop == nil && (exit.Unknown || exit.Code != 0):
		exit.OOMKilled = r.entry.Group.OOMKilled()
	}
}

// removeGroup removes the run's control group, if it has one.
func (r *run) removeGroup() {
	if r.entry.Group != "" {
		_ = r.entry.Group.Remove() // fails only while a member is stuck in the kernel
	}
}
