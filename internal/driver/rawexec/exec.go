package rawexec

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/netns"
)

// Exec runs a command as the task's user, in its folder. The end of the context kills all that it started.
func (d Driver) Exec(ctx context.Context, task driver.Task, command driver.Command) (int, error) {
	c, err := driver.Decode[config](Name, task.Config)
	if err != nil {
		return 0, err
	}
	program, err := findCommand(task.Dir, command.Args[0])
	if err != nil {
		return 0, err
	}
	process := exec.CommandContext(ctx, program, command.Args[1:]...)
	process.Dir, process.Env = task.Dir, environ(task.Env, c.DeniedEnvvars)
	process.Stdin, process.Stdout, process.Stderr = command.Stdin, command.Stdout, command.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Credential: task.User, Setsid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = time.Second // for what it left holding its output
	if err = netns.Do(task.Network.Path(), process.Start); err == nil {
		err = process.Wait()
	}
	if process.ProcessState == nil || ctx.Err() != nil {
		return 0, errors.Join(ctx.Err(), err)
	}
	if status := process.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return process.ProcessState.ExitCode(), nil
}
