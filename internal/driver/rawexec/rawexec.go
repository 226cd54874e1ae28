// Package rawexec runs a task as a plain process of the host, with no isolation.
package rawexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/supervisor"
)

// Name is the driver's name in job files.
const Name = "raw_exec"

// A Driver is raw_exec. When it is not enabled it still looks after the runs that it has.
type Driver struct {
	Enabled    bool
	DeniedEnv  []string // patterns of variables that no task gets
	Supervisor *supervisor.Client
}

type config struct {
	Command       string   `config:"command"`
	Args          []string `config:"args"`
	WorkDir       string   `config:"work_dir"`
	DeniedEnvvars []string `config:"denied_envvars"`
	OOMScoreAdj   int      `config:"oom_score_adj"`
}

func (c config) validate() error {
	switch {
	case c.Command == "":
		return errors.New(`raw_exec needs the config key "command"`)
	case c.WorkDir != "" && !filepath.IsAbs(c.WorkDir):
		return fmt.Errorf("work_dir must be an absolute path, and %q is not", c.WorkDir)
	case c.OOMScoreAdj < 0 || c.OOMScoreAdj > 1000:
		return fmt.Errorf("oom_score_adj must be from 0 to 1000, not %d", c.OOMScoreAdj)
	}
	for _, pattern := range c.DeniedEnvvars {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q in denied_envvars is not a valid pattern", pattern)
		}
	}
	return nil
}

// Fingerprint says whether the driver is enabled.
func (d Driver) Fingerprint() model.Driver {
	if !d.Enabled {
		return model.Driver{HealthDescription: "disabled"}
	}
	return driver.Healthy(map[string]string{"driver." + Name: "true"})
}

// Start has the supervisor start the task's command.
func (d Driver) Start(ctx context.Context, task driver.Task) (driver.Run, error) {
	if !d.Enabled {
		return nil, errors.New("raw_exec is disabled on this node")
	}
	c, err := driver.Decode[config](Name, task.Config)
	if err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, driver.BadConfig(err)
	}
	program, err := findCommand(task, c.Command)
	if err != nil {
		return nil, err
	}
	started, err := task.Supervise(ctx, d.Supervisor, supervisor.Spec{
		Path: program, Args: append([]string{program}, c.Args...), Env: d.environ(task.Env, c.DeniedEnvvars),
		Dir: cmp.Or(c.WorkDir, task.Dir), Cores: task.Cores, OOMScoreAdj: c.OOMScoreAdj,
	})
	if err != nil {
		return nil, err
	}
	return run{started}, nil
}

// A run is the supervisor's, which on Linux can be measured.
type run struct{ *supervisor.Run }

// Find returns a run that the supervisor knows.
func (d Driver) Find(ctx context.Context, id string) driver.Run {
	if found := d.Supervisor.Find(ctx, id); found != nil {
		return run{found}
	}
	return nil
}

// Prune releases the supervisor's runs that are not to be kept.
func (d Driver) Prune(keep func(id string) bool) { d.Supervisor.Prune(keep) }

// findCommand looks in the task's local folder, then in its own, then on the host.
func findCommand(task driver.Task, command string) (string, error) {
	if own, err := task.OwnProgram(command); own != "" || err != nil {
		return filepath.Join(task.Dir, own), err
	}
	onHost := command
	if !filepath.IsAbs(command) && filepath.Base(command) != command {
		onHost = filepath.Join(task.Dir, command) // such as ../alloc/run, which is not relative to the agent
	}
	program, err := exec.LookPath(onHost)
	if errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("the command %q is not executable", command)
	} else if err != nil {
		return "", fmt.Errorf("the command %q was not found in the task's folder or on the node", command)
	}
	return program, nil
}

func (d Driver) environ(env map[string]string, denied []string) []string {
	denied = slices.Concat(denied, d.DeniedEnv)
	list := make([]string, 0, len(env))
	for name, value := range env {
		matches := func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }
		if !slices.ContainsFunc(denied, matches) {
			list = append(list, name+"="+value)
		}
	}
	slices.Sort(list)
	return list
}
