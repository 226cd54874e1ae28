package consulcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

const (
	lockTTL = "15s"
	// lockGrace is how long the command has to end once the lock is lost, which is well within the lock delay.
	lockGrace = 5 * time.Second
)

func lockCommands() []command.Command {
	return []command.Command{{
		Name: "lock", Args: "PREFIX COMMAND...", Define: remote(runLocked), Summary: "Run a command while holding a lock",
		Help: "If the lock is lost, the command gets SIGTERM, and SIGKILL five seconds later.",
	}}
}

// A locker is one run of the lock command.
type locker struct {
	*remoteCall
	holders, retries             int
	name                         string
	timeout                      time.Duration
	exitCode, passStdin, verbose bool
}

// A mutex is a lock or a semaphore.
type mutex struct {
	acquire          func(stop <-chan struct{}) (lost <-chan struct{}, err error)
	release, destroy func() error
}

func runLocked(c *remoteCall) func() error {
	l, program := &locker{remoteCall: c}, c.shellFlag()
	c.Flags.IntVar(&l.holders, "n", 1, "Let this `number` of commands run at once. All must give the same.")
	c.Flags.IntVar(&l.retries, "monitor-retry", 3, "Give up the lock after this `number` of the agent's errors, a second apart.")
	c.Flags.StringVar(&l.name, "name", "", "The session's `name`.")
	c.Flags.DurationVar(&l.timeout, "timeout", 0, "Wait for at most this `duration`.")
	c.Flags.DurationVar(&l.timeout, "try", 0, "")
	c.Flags.BoolVar(&l.exitCode, "child-exit-code", false, "Exit with 2 if the command fails.")
	c.Flags.BoolVar(&l.passStdin, "pass-stdin", false, "Give the command standard input.")
	c.Flags.BoolVar(&l.verbose, "verbose", false, "Say what is being done.")
	return func() error {
		if l.holders < 1 || l.timeout < 0 || l.retries < 0 {
			return errors.New("-n must be positive, and -timeout and -monitor-retry must not be negative")
		}
		ctx, release := command.UntilInterrupted(syscall.SIGHUP)
		defer release()
		return l.run(ctx, program(c.Args[1:]))
	}
}

func (l *locker) say(text string) {
	if l.verbose {
		l.Out.Linef("%s", text)
	}
}

func (l *locker) run(ctx context.Context, program []string) error {
	// The session is made here, since the library would leave its own behind when the process ends.
	sessions := l.api.Session()
	name := cmp.Or(l.name, fmt.Sprintf("Consul lock for '%s' at '%s'", strings.Join(l.Args[1:], " "), l.key()))
	entry := &consul.SessionEntry{Name: name, TTL: lockTTL}
	if l.holders > 1 {
		entry.Behavior = consul.SessionBehaviorDelete
	}
	session, _, err := sessions.Create(entry, nil)
	if err != nil {
		return err
	}
	finished, renewed := make(chan struct{}), make(chan struct{})
	go func() { defer close(renewed); _ = sessions.RenewPeriodic(lockTTL, session, nil, finished) }()
	defer func() { close(finished); <-renewed }() // which destroys the session

	m, err := l.mutex(session)
	if err != nil {
		return err
	}
	l.say("Attempting lock acquisition")
	lost, err := m.await(ctx)
	if err != nil {
		return err
	}
	l.say("Starting handler")
	failure := l.supervise(ctx, program, lost, renewed)
	l.say("Child terminated, releasing lock")
	if err := m.release(); err != nil {
		return errors.Join(failure, err)
	}
	if err := m.destroy(); err != nil && !errors.Is(err, consul.ErrLockInUse) && !errors.Is(err, consul.ErrSemaphoreInUse) {
		return errors.Join(failure, err)
	}
	return failure
}

func (l *locker) mutex(session string) (mutex, error) {
	if l.holders > 1 {
		semaphore, err := l.api.SemaphoreOpts(&consul.SemaphoreOptions{
			Prefix: l.key(), Limit: l.holders, Session: session, MonitorRetries: l.retries, MonitorRetryTime: time.Second,
			SemaphoreTryOnce: l.timeout > 0, SemaphoreWaitTime: l.timeout,
		})
		return mutex{semaphore.Acquire, semaphore.Release, semaphore.Destroy}, err
	}
	lock, err := l.api.LockOpts(&consul.LockOptions{
		Key: path.Join(l.key(), consul.DefaultSemaphoreKey), Session: session, MonitorRetries: l.retries, MonitorRetryTime: time.Second,
		LockTryOnce: l.timeout > 0, LockWaitTime: l.timeout,
	})
	return mutex{lock.Lock, lock.Unlock, lock.Destroy}, err
}

// await returns as soon as the context ends, which the library would notice only after its blocking query.
func (m mutex) await(ctx context.Context) (<-chan struct{}, error) {
	var lost <-chan struct{}
	acquired := make(chan error, 1)
	go func() {
		var err error
		lost, err = m.acquire(ctx.Done())
		acquired <- err
	}()
	select {
	case err := <-acquired:
		if err != nil || lost != nil {
			return lost, err
		}
	case <-ctx.Done():
	}
	return nil, errors.New("timed out or was interrupted before the lock was free")
}

// supervise runs the command until it ends, and ends it if the lock can no longer be counted on.
func (l *locker) supervise(ctx context.Context, program []string, lost, lapsed <-chan struct{}) error {
	cmd := exec.Command(program[0], program[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CONSUL_LOCK_HELD=true"), os.Stdout, os.Stderr
	if l.passStdin {
		cmd.Stdin = l.In
	}
	// A group of its own, so that what a shell has started ends too. Such a group may not read the terminal.
	grouped := !l.passStdin || !l.Attended()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: grouped}
	relayed := make(chan os.Signal, 1)
	signal.Notify(relayed, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(relayed)
	if err := cmd.Start(); err != nil {
		return err
	}
	target := cmd.Process.Pid
	if grouped {
		target = -target
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	var reason error
	for reason == nil {
		select {
		case err := <-ended:
			if err != nil {
				l.Err.Linef("Error running handler: %v", err)
			}
			if err != nil && l.exitCode {
				return command.Exit(2)
			}
			return nil
		case sig := <-relayed:
			_ = syscall.Kill(target, sig.(syscall.Signal))
		case <-lost:
			reason = errors.New("the lock was lost, so the command was stopped")
		case <-lapsed:
			reason = errors.New("the session could not be renewed, so the command was stopped")
		case <-ctx.Done():
			reason = command.Exit(0)
		}
	}
	_ = syscall.Kill(target, syscall.SIGTERM) // it may have ended meanwhile
	select {
	case <-ended:
	case <-time.After(lockGrace):
		_ = syscall.Kill(target, syscall.SIGKILL)
		<-ended
	}
	return reason
}
