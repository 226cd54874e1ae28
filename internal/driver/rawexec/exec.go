package rawexec

import (
	"cmp"
	"context"
	"os/exec"
	"syscall"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/netns"
)

// Exec runs a command as the task's user, in its working folder and its network.
func (d Driver) Exec(ctx context.Context, task driver.Task, command driver.Command) (int, error) {
	c, err := driver.Decode[config](Name, task.Config)
	if err != nil {
		return 0, err
	}
	program, err := findCommand(task, command.Args[0])
	if err != nil {
		return 0, err
	}
	process := exec.Command(program, command.Args[1:]...)
	process.Dir, process.Env = cmp.Or(c.WorkDir, task.Dir), d.environ(task.Env, c.DeniedEnvvars)
	process.SysProcAttr = &syscall.SysProcAttr{Credential: task.User}
	return command.Run(ctx, process, func() error { return netns.Do(task.Network.Path(), process.Start) })
}
