package docker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// Exec runs a command in the task's container, as its user.
func (d *Driver) Exec(ctx context.Context, task driver.Task, command driver.Command) (int, error) {
	r := d.find(task.RunID)
	if r == nil || !r.begun.Load() {
		return 0, model.Conflictf("Task not running: %q has no container", task.Name)
	}
	container, terminal := r.look().Container, command.Terminal != nil
	id, err := d.engine.CreateExec(ctx, container, engine.ExecSpec{
		Cmd: command.Args, Tty: terminal, AttachStdin: command.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	session, err := d.engine.StartExec(ctx, id, terminal)
	if err == nil {
		err = d.converse(ctx, id, session, command)
	}
	for pause := time.Millisecond; err == nil; pause = min(2*pause, time.Second) { // its output can end before it does
		var state engine.ExecState
		if state, err = d.engine.InspectExec(ctx, id); err == nil && !state.Running && state.ExitCode != nil {
			return *state.ExitCode, nil
		}
		retry.Sleep(ctx, pause)
	}
	d.killExec(id, container)
	return 0, cmp.Or(ctx.Err(), err)
}

// converse passes input and sizes in and output out, until the output ends.
func (d *Driver) converse(ctx context.Context, id string, session engine.Session, command driver.Command) (err error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = session.Close() })
	if command.Stdin != nil {
		go func() { // ends with the input, which is the caller's to close
			if _, err := io.Copy(session, command.Stdin); err == nil && command.Terminal == nil {
				_ = session.CloseInput()
			} else if err == nil {
				_, _ = session.Write([]byte{4}) // Ctrl-D: the engine would take a close for the end of the output too
			}
		}()
	}
	stdout, stderr := cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard)
	if command.Terminal == nil {
		_, err = stdcopy.StdCopy(stdout, stderr, session.Output)
		return err
	}
	wg.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case size, ok := <-command.Terminal:
				if !ok {
					return
				}
				_ = d.engine.ResizeExec(ctx, id, int(size.Rows), int(size.Columns)) // it may have ended
			}
		}
	})
	_, err = io.Copy(stdout, session.Output)
	return err
}

// killExec does what the API has no call for, or each check that timed out would leave a process. It works where
// the engine's processes are the agent's too, which the container's ID in the process's cgroup shows.
func (d *Driver) killExec(id, container string) {
	state, err := d.engine.InspectExec(d.ctx, id)
	// The engine learns the process's ID a moment after its first output can arrive.
	for pause := time.Millisecond; err == nil && state.Running && state.Pid == 0 && pause < 5*time.Second; pause *= 2 {
		retry.Sleep(d.ctx, pause)
		state, err = d.engine.InspectExec(d.ctx, id)
	}
	if err != nil || !state.Running || state.Pid <= 1 {
		return
	}
	if cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", state.Pid)); !bytes.Contains(cgroups, []byte(container)) {
		return
	}
	// One may fork after the list is read, so this goes on until a pass finds no more.
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		processes, _ := os.ReadDir("/proc")
		for _, process := range processes {
			pid, err := strconv.Atoi(process.Name())
			if session, _ := unix.Getsid(pid); err == nil && (pid == state.Pid || session == state.Pid) { // the runtime gives it a session
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid] = true
			}
		}
	}
}
