package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// start starts a run, or else records why it could not and returns nil.
func (t task) start(ctx context.Context) driver.Run {
	t.change(func(s *situation) { // reported with what comes of it
		if own := &s.Tasks[t.i]; own.Run == 0 && own.State.Restarts == 0 {
			note(own, "Task Setup", "Building Task Directory", "message", "Building Task Directory")
		}
	})
	now, _ := t.look()
	var scope *Scope
	var described driver.Task
	err := t.host.unsupported(now.spec(t.i))
	if err == nil {
		if scope, err = t.awaitHooks(ctx); scope == nil && err == nil || ctx.Err() != nil {
			return nil
		}
	}
	if now, _ = t.look(); err == nil {
		described, err = t.describe(now, scope)
	}
	switch {
	case err == nil:
	case driver.IsTransient(err):
		t.update(func(s *situation) {
			note(&s.Tasks[t.i], "Setup Failure", err.Error(), "setup_error", err.Error())
			s.retry(t.i)
		})
		return nil
	case !errors.As(err, new(driver.ConfigError)):
		t.edit(func(_ *situation, own *state.Task) { failSetup(own, err) })
		return nil
	}
	var run driver.Run
	if err == nil {
		run, err = t.launch(ctx, now.spec(t.i), described)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errUnwanted) {
		t.update(func(s *situation) { s.failStart(t.i, err) })
	}
	return run
}

// WritePayload is the hook that gives a task the payload that its job was dispatched with, even an empty one.
func WritePayload(_ context.Context, s *Scope) error {
	now, _ := s.runner.look()
	to, payload := s.Task().DispatchPayload, now.Alloc.Job.Payload
	if to == nil || to.File == "" || len(payload) == 0 && !now.Alloc.Job.Dispatched || now.Tasks[s.i].Run > 0 || s.resumed {
		return nil
	}
	if err := s.Dir.Write(path.Join(s.Task().Name, "local", to.File), payload, 0o755, s.Owner); err != nil {
		return fmt.Errorf("cannot write the dispatch payload: %w", err)
	}
	return nil
}

// describe gives the task's present run in a driver's terms.
func (t task) describe(now situation, scope *Scope) (prepared driver.Task, err error) {
	alloc, spec := now.Alloc, now.spec(t.i)
	env, err := scope.Env()
	if err != nil {
		return prepared, err
	}
	accounts, _ := t.accounts() // or there would be no environment
	prepared = driver.Task{
		RunID: RunID{t.ID, t.i, now.Tasks[t.i].Run}.String(), Env: env.Vars, Dir: t.Dir.Path(spec.Name),
		User: accounts[spec.Name].credential, Resources: spec.Resources, Alloc: alloc, Name: spec.Name,
		Note: func(message string) { scope.Note("Driver", message, "driver_message", message) },
	}
	prepared.Cores = alloc.CoresOf(spec.Name)
	prepared.StopSignal, _ = killSignal(spec)
	if !spec.LogConfig.Disabled {
		prepared.Logs = driver.Logs{
			Root: string(t.Dir), Limits: t.host.logLimits(now.Alloc.Job.Type, spec),
			Stdout: allocdir.Log(spec.Name, "stdout"), Stderr: allocdir.Log(spec.Name, "stderr"),
		}
	}
	if prepared.Config, err = env.Config(spec.Config); err != nil {
		return prepared, driver.BadConfig(err)
	}
	for scope := range scope.outsideIn {
		for _, shape := range scope.shapes {
			shape(&prepared)
		}
	}
	return prepared, nil
}

// buildFolder returns the account of each task.
func (r *Runner) buildFolder() (map[string]account, error) {
	now, _ := r.look()
	accounts, owners := map[string]account{}, map[string]*syscall.Credential{}
	for _, spec := range now.Alloc.TaskGroup().Tasks {
		account, err := r.host.lookUpAccount(spec)
		if err != nil {
			return nil, err
		}
		accounts[spec.Name], owners[spec.Name] = account, account.credential
	}
	if err := r.Dir.Build(owners); err != nil {
		return nil, fmt.Errorf("cannot make the allocation's folder: %w", err)
	}
	for _, id := range r.Inherits() {
		if err := r.Dir.Inherit(r.host.dirOf(id), slices.Collect(maps.Keys(owners))); err != nil {
			return nil, fmt.Errorf("cannot take over the data of allocation %s: %w", id.Short(), err)
		}
	}
	return accounts, nil
}

// unsupported refuses a task that would run wrongly here. Servers refuse these features too, but a stored job may be older than that.
func (h *Host) unsupported(spec *model.Task) error {
	for _, feature := range []struct {
		name string
		used bool
	}{
		{"a csi_plugin", spec.CSIPluginConfig != nil},
		{"a device", len(spec.Resources.Devices) > 0},
		{"a schedule", spec.Schedule != nil},
	} {
		if feature.used {
			return fmt.Errorf("the task has %s, which muster does not support", feature.name)
		}
	}
	if h.Drivers[spec.Driver] == nil {
		return fmt.Errorf("this node has no driver %q", spec.Driver)
	}
	if !h.Denials.Offers(spec.Driver) {
		return fmt.Errorf("this node does not allow the driver %q", spec.Driver)
	}
	_, err := killSignal(spec)
	return err
}

// killSignal returns the default along with any error.
func killSignal(spec *model.Task) (syscall.Signal, error) {
	if spec.KillSignal == "" {
		return syscall.SIGINT, nil
	}
	if signal, ok := parseSignal(spec.KillSignal); ok {
		return signal, nil
	}
	return syscall.SIGINT, fmt.Errorf("the kill_signal %q is not a signal, such as SIGTERM", spec.KillSignal)
}

func (h *Host) killTimeout(spec *model.Task) time.Duration {
	return min(spec.KillTimeout, h.MaxKillTimeout)
}

func (h *Host) logLimits(job model.JobType, spec *model.Task) logfile.Limits {
	limits := logfile.Limits{Files: max(1, spec.LogConfig.MaxFiles), FileSize: int64(max(1, spec.LogConfig.MaxFileSizeMB)) << 20}
	if h.KeepBatchLogs && job.Finite() {
		limits.Files = math.MaxInt32
	}
	return limits
}
