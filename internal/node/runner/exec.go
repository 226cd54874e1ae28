package runner

import (
	"context"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
)

// Exec runs a command beside a running task, with its environment and isolation, and returns its exit code.
// It is killed if the task ends first.
func (r *Runner) Exec(ctx context.Context, name string, command driver.Command) (int, error) {
	if name == "" || len(command.Args) == 0 {
		return 0, model.Invalidf("a task and a command are needed")
	}
	now, _ := r.look()
	tasks, err := now.addressed(name)
	if err != nil {
		return 0, err
	}
	i := tasks[0]
	r.mu.Lock()
	scope := r.scopes[i]
	r.mu.Unlock()
	if scope == nil {
		return 0, model.Conflictf("Task not running: %q has yet to be found", name)
	}
	described, err := task{r, i}.describe(now, scope)
	if err != nil {
		return 0, err
	}
	run := r.findRun(ctx, now, i)
	ended := model.Conflictf("Task not running: %q has ended", name)
	if run == nil {
		return 0, ended
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-run.Done():
			cancel(ended)
		case <-ctx.Done():
		}
	}()
	code, err := r.host.Drivers[now.spec(i).Driver].Exec(ctx, described, command)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return code, err
}
