package supervisor

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/netns"
)

// children starts processes and reaps them all on SIGCHLD, with no thread for each.
type children struct {
	mu      sync.Mutex // a child cannot be reaped before it is listed
	waiting map[int]chan<- Exit
}

func newChildren() *children {
	c := &children{waiting: map[int]chan<- Exit{}}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	go func() {
		for range signals {
			c.reap()
		}
	}()
	return c
}

// spawn starts a process in a session of its own.
func (c *children) spawn(spec *Spec, tag uint64, files []uintptr) (process, <-chan Exit, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	unpin, err := pin(spec.Cores)
	if err != nil {
		return process{}, nil, err
	}
	defer unpin()
	restore, err := bequeath(tag, spec.OOMScoreAdj)
	if err != nil {
		return process{}, nil, err
	}
	var pid int
	err = netns.Do(spec.NetworkNamespace, func() (err error) {
		pid, err = syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{
			Dir: spec.Dir, Env: spec.Env, Files: files,
			Sys: &syscall.SysProcAttr{Setsid: true, Credential: spec.User},
		})
		return err
	})
	restore()
	if err != nil {
		return process{}, nil, err
	}
	born, _ := inspect(pid)
	return process{pid, born}, c.list(pid), nil
}

// list has a new child's exit reported. The lock has been held since before its birth.
func (c *children) list(pid int) <-chan Exit {
	exited := make(chan Exit, 1)
	c.waiting[pid] = exited
	return exited
}

func (c *children) reap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return
		}
		exited, ok := c.waiting[pid]
		if !ok {
			continue // a task's orphan
		}
		delete(c.waiting, pid)
		exited <- exitOf(status)
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Time: time.Now(), Signal: status.Signal(), Code: 128 + int(status.Signal())}
	}
	return Exit{Time: time.Now(), Code: status.ExitStatus()}
}
