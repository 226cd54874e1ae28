// Package exec runs a task in a sandbox, as a process of the supervisor.
package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/supervisor"
)

// Name is the driver's name in job files.
const Name = "exec"

// A Driver is exec.
type Driver struct {
	settings   Settings
	allowed    uint64 // capabilities
	hidden     []string
	supervisor *supervisor.Client
}

// New makes the driver. No task will see into the hidden folders, but for its own part of them.
func New(settings Settings, supervisor *supervisor.Client, hidden ...string) (d *Driver, err error) {
	d = &Driver{allowed: usual(), supervisor: supervisor}
	for _, folder := range hidden {
		if absolute, err := filepath.Abs(folder); err == nil && folder != "" {
			d.hidden = append(d.hidden, absolute)
		}
	}
	if d.settings, err = settings.withDefaults(); err == nil && settings.AllowCaps != nil {
		d.allowed, err = capabilities("exec's allow_caps", settings.AllowCaps)
	}
	return d, err
}

// Fingerprint says whether this agent can make sandboxes, or why not.
func (*Driver) Fingerprint() model.Driver {
	if err := sandbox.Check(); err != nil {
		return model.Driver{HealthDescription: err.Error()}
	}
	return driver.Healthy(map[string]string{"driver." + Name: "true"})
}

// InheritsEnv is true, as the task runs the host's programs.
func (*Driver) InheritsEnv() bool { return true }

// DefaultUser is one that owns nothing.
func (*Driver) DefaultUser() string { return "nobody" }

// Start has the supervisor start the task's command in a sandbox.
func (d *Driver) Start(ctx context.Context, task driver.Task) (driver.Run, error) {
	if err := sandbox.Check(); err != nil {
		return nil, fmt.Errorf("exec cannot run here: %w", err)
	}
	c, box, err := d.plan(task)
	if err != nil {
		return nil, err
	}
	args, err := arguments(task, append([]string{c.Command}, c.Args...))
	if err != nil {
		return nil, err
	}
	started, err := task.Supervise(ctx, d.supervisor, supervisor.Spec{Sandbox: box, Args: args, Env: environ(task.Env), Dir: c.WorkDir})
	if err != nil {
		return nil, err
	}
	return run{started}, nil
}

// Find returns a run that the supervisor knows.
func (d *Driver) Find(ctx context.Context, id string) driver.Run {
	if found := d.supervisor.Find(ctx, id); found != nil {
		return run{found}
	}
	return nil
}

// Prune releases the supervisor's runs that are not to be kept.
func (d *Driver) Prune(keep func(id string) bool) { d.supervisor.Prune(keep) }

// Exec runs a command in the task's sandbox, as its user and within its limits.
func (d *Driver) Exec(ctx context.Context, task driver.Task, command driver.Command) (int, error) {
	c, box, err := d.plan(task)
	if err != nil {
		return 0, err
	}
	args, err := arguments(task, command.Args)
	if err != nil {
		return 0, err
	}
	running := d.supervisor.Find(ctx, task.RunID)
	if running == nil {
		return 0, errors.New("the task is not running")
	}
	box.Group = running.Group() // cgroup_parent may have changed
	process := new(exec.Cmd)
	return command.Run(ctx, process, func() error {
		inside := sandbox.Command{Args: args, Env: environ(task.Env), Dir: c.WorkDir, User: task.User, Terminal: command.Terminal != nil}
		for i, file := range []*os.File{process.Stdin.(*os.File), process.Stdout.(*os.File), process.Stderr.(*os.File)} {
			if inside.Stdio[i] = file.Fd(); task.User != nil { // or it could not open /dev/stdout
				if err := file.Chown(int(task.User.Uid), -1); err != nil {
					return err
				}
			}
		}
		pid, err := running.Join(box, inside)
		if err == nil {
			process.Process, err = os.FindProcess(pid)
		}
		return err
	})
}

// A run is measured by its control group.
type run struct{ *supervisor.Run }

func (r run) Usage(context.Context) (driver.Usage, error) {
	all, errUsage := r.Group().Usage()
	pids, errPids := r.Processes()
	return driver.Usage{
		User: all.User, System: all.System, Throttled: all.Throttled, ThrottledPeriods: all.ThrottledPeriods,
		RSS: all.RSS, Cache: all.Cache, Swap: all.Swap, Memory: all.Memory, MaxMemory: all.MaxMemory, Processes: driver.MeasureProcesses(pids),
	}, errors.Join(errUsage, errPids)
}
