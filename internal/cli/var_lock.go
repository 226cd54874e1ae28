package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// A varLocker takes and keeps one lock. The client's own LockLeaser lets its work run on after the lock is lost.
type varLocker struct {
	*remoteCall
	ttl, delay, backoff time.Duration
	maxRetries          uint
	earlyReturn         bool

	held     *api.Variable
	promised time.Time // the lock is ours until then at least
}

func varLock(c *remoteCall) func() error {
	l := &varLocker{remoteCall: c}
	c.Flags.DurationVar(&l.ttl, "ttl", model.DefaultLockTTL, "The `duration` that the lock lasts unless it is renewed, by default 15s.")
	c.Flags.DurationVar(&l.delay, "delay", model.DefaultLockDelay, "The `duration` that nobody gets a lock that has lapsed, by default 15s.")
	c.Flags.DurationVar(&l.backoff, "backoff", 0, "The `duration` between attempts to get the lock, by default 1.1 times the TTL.")
	c.Flags.UintVar(&l.maxRetries, "max-retry", 5, "The `number` of failed requests in a row to ride out, by default 5.")
	c.Flags.BoolVar(&l.earlyReturn, "early-return", false, "If another has the lock, run nothing and exit with 0.")
	c.Flags.BoolVar(&c.verbose, "verbose", false, "Say what is done, on standard error.")
	shell := c.Flags.Bool("shell", true, "Run the command through $SHELL, or else /bin/sh. On by default.")
	return func() error {
		v, argv, err := (&varInput{call: c}).variable(c.Args)
		if err != nil {
			return err
		}
		if len(argv) > 0 && argv[0] == "--" {
			argv = argv[1:]
		}
		switch {
		case len(argv) == 0:
			return errors.New("missing argument COMMAND")
		case l.ttl <= 0 || l.delay <= 0 || l.backoff < 0:
			return errors.New("-ttl, -delay and -backoff must be above 0")
		case *shell:
			argv = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", strings.Join(argv, " ")}
		}
		ctx, release := command.UntilInterrupted(syscall.SIGHUP)
		defer release()
		if err := l.acquire(ctx, v); err != nil || l.held == nil {
			return err
		}
		return l.hold(ctx, argv)
	}
}

// acquire waits for the lock. With -early-return it may end without it.
func (l *varLocker) acquire(ctx context.Context, v *api.Variable) error {
	v.Lock = &api.VariableLock{TTL: l.ttl.String(), LockDelay: l.delay.String()}
	for failures := uint(0); ; {
		asked, pause := time.Now(), cmp.Or(l.backoff, l.ttl*11/10)
		held, _, err := l.api.Variables().AcquireLock(v, writeIn(v.Namespace).WithContext(ctx))
		switch {
		case err == nil:
			l.held = &api.Variable{Namespace: held.Namespace, Path: held.Path, Lock: held.Lock}
			l.promised = asked.Add(l.ttl)
			l.tell("Acquired the lock on %q", v.Path)
			return nil
		case conflicted(err) && l.earlyReturn:
			l.Err.Linef("Another holds the lock on %q", v.Path)
			return nil
		case conflicted(err):
			failures = 0
			l.tell("Another holds the lock on %q; trying again in %s", v.Path, pause)
		case refused(err) || failures == l.maxRetries:
			return err
		default:
			failures, pause = failures+1, time.Second
		}
		if !retry.Sleep(ctx, pause) {
			return errors.New("interrupted while waiting for the lock")
		}
	}
}

// hold runs the command, and keeps the lock until that has ended.
func (l *varLocker) hold(interrupted context.Context, argv []string) error {
	running, stop := context.WithCancel(interrupted)
	defer stop()
	renewing, stopRenewing := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	var lost error
	renewer.Go(func() {
		lost = l.renew(renewing)
		stop()
	})
	err := runStoppable(running, l.Call, argv, l.delay/2)
	stopRenewing()
	if renewer.Wait(); lost != nil {
		return fmt.Errorf("lost the lock on %q, and stopped the command: %w", l.held.Path, lost)
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.ttl)
	defer cancel()
	if _, _, err := l.api.Variables().ReleaseLock(l.held, writeIn(l.held.Namespace).WithContext(ctx)); err != nil {
		l.Warn(fmt.Sprintf("the lock is left to lapse: %v", err))
	} else {
		l.tell("Released the lock")
	}
	return err
}

// renew returns nil when the context ends, and otherwise why the lock can no longer be counted on.
func (l *varLocker) renew(ctx context.Context) error {
	for failures := uint(0); ; {
		pause := l.ttl / 3
		if failures > 0 { // spread over the time that is left
			pause = time.Until(l.promised) / time.Duration(l.maxRetries-failures+2)
		}
		if !retry.Sleep(ctx, pause) {
			return nil
		}
		asked := time.Now()
		inTime, cancel := context.WithDeadline(ctx, l.promised)
		_, _, err := l.api.Variables().RenewLock(l.held, writeIn(l.held.Namespace).WithContext(inTime))
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			failures, l.promised = 0, asked.Add(l.ttl)
		case refused(err) || failures == l.maxRetries || time.Now().After(l.promised):
			return err
		default:
			failures++
		}
	}
}

// runStoppable runs a program, and returns its exit code as an error. When the context ends
// the program gets SIGTERM, and after the grace SIGKILL.
func runStoppable(ctx context.Context, c *command.Call, argv []string, grace time.Duration) error {
	child := exec.CommandContext(ctx, argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = c.In, os.Stdout, os.Stderr
	// A group of its own lets signals reach a shell's children, but could not read from the terminal.
	grouped := !term.IsTerminal(int(os.Stdin.Fd()))
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: grouped}
	child.WaitDelay, child.Cancel = grace, func() error {
		if grouped {
			return syscall.Kill(-child.Process.Pid, syscall.SIGTERM)
		}
		return child.Process.Signal(syscall.SIGTERM)
	}
	err := child.Run()
	if child.ProcessState == nil {
		return err
	}
	if grouped && ctx.Err() != nil {
		_ = syscall.Kill(-child.Process.Pid, syscall.SIGKILL) // fails if all of the group has ended
	}
	switch status := child.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return command.Exit(128 + int(status.Signal()))
	case status.ExitStatus() != 0:
		return command.Exit(status.ExitStatus())
	}
	return nil
}
