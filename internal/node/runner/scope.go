package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/taskenv"
)

// A Hook gives a task, or a whole group, something that it needs besides its driver.
//
// It runs before the first start, and the task waits for it. A restarted agent runs it again,
// without holding up a task that is running. The context lasts across the task's restarts: it
// ends when the task is dead, or the agent stops. An error fails the task, unless it is a
// driver.Transient, after which the restart policy has all of the task's hooks tried again.
type Hook func(ctx context.Context, s *Scope) error

// A Scope is a task or a group as its hooks see it.
type Scope struct {
	Dir    allocdir.Dir
	Owner  *syscall.Credential // the task's user, or nil for the agent's
	Logger *slog.Logger

	runner  *Runner
	i       int    // the task's place, or wholeGroup
	group   *Scope // of a task
	resumed bool
	ctx     context.Context
	close   func() // ends the context, and waits for the hooks' work
	running sync.WaitGroup
	ready   chan struct{} // closed once the hooks have returned
	err     error         // theirs

	mu     sync.Mutex
	env    []envSource
	shared map[any]any
	shapes []func(*driver.Task)
}

const wholeGroup = -1

type envSource struct {
	name string
	vars map[string]string
}

var errEnded = errors.New("the task has ended")

func (s *Scope) open(agent context.Context) {
	ctx, end := context.WithCancelCause(agent)
	s.ctx, s.close = ctx, func() {
		// The agent's end shows in its own context a moment before it reaches this one.
		end(cmp.Or(agent.Err(), errEnded))
		s.running.Wait()
	}
}

// Alloc is the allocation as the servers last described it.
func (s *Scope) Alloc() *model.Alloc { return s.runner.Alloc() }

// Task is the task's latest spec, or nil in a group's scope.
func (s *Scope) Task() *model.Task {
	if now, _ := s.runner.look(); s.i != wholeGroup {
		return now.spec(s.i)
	}
	return nil
}

// Changed is closed at the next change of the allocation or of any task's state. Call it before looking.
func (s *Scope) Changed() <-chan struct{} {
	_, changed := s.runner.look()
	return changed
}

// States are those of all the group's tasks.
func (s *Scope) States() (states []model.TaskState) {
	now, _ := s.runner.look()
	for _, t := range now.Tasks {
		states = append(states, t.State)
	}
	return states
}

// Running reports whether the task is.
func (s *Scope) Running() bool {
	now, _ := s.runner.look()
	return now.running(s.i)
}

// Resumed reports whether an earlier agent left the task running, or the group begun.
func (s *Scope) Resumed() bool { return s.resumed }

// Inherited lists the allocations on this node whose data the group's folder has taken over, until it has begun.
func (s *Scope) Inherited() []model.ID { return s.runner.Inherits() }

// Ended reports whether the context is over because the task or group is, rather than the agent.
func (s *Scope) Ended() bool { return errors.Is(context.Cause(s.ctx), errEnded) }

// Go runs what has to go on after the hook has returned. It must return soon after the context ends, and is waited for.
func (s *Scope) Go(work func()) { s.running.Go(work) }

// Defer runs a function when the context ends, and takes no goroutine until then.
func (s *Scope) Defer(cleanUp func()) {
	s.running.Add(1)
	context.AfterFunc(s.ctx, func() {
		defer s.running.Done()
		cleanUp()
	})
}

// SetEnv replaces the variables that come from one source, for the next start. Those of a group are for all its tasks.
func (s *Scope) SetEnv(source string, vars map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.env, func(e envSource) bool { return e.name == source }); i >= 0 {
		s.env[i].vars = vars
	} else {
		s.env = append(s.env, envSource{source, vars})
	}
}

// Env is the environment that the task would start with now, or what a group's tasks have in common.
func (s *Scope) Env() (*taskenv.Env, error) { return s.environment(s.runner.host.Env, nil) }

// OwnEnv is Env with nothing of the agent's environment, nor of the given sources.
func (s *Scope) OwnEnv(without ...string) (*taskenv.Env, error) {
	host := s.runner.host.Env
	host.Inherited = nil
	return s.environment(host, without)
}

func (s *Scope) environment(host taskenv.Host, without []string) (*taskenv.Env, error) {
	accounts, err := s.runner.accounts()
	if err != nil {
		return nil, err
	}
	spec := s.Task()
	if spec == nil {
		spec = new(model.Task)
	}
	now, _ := s.runner.look()
	host.Network = now.Network
	host.Secrets = Shared[taskenv.Secrets](s)
	if isolator, ok := s.runner.host.Drivers[spec.Driver].(driver.Isolator); ok {
		if host.Isolated = true; !isolator.InheritsEnv() {
			host.Inherited = nil
		}
	}
	env, err := host.New(s.Alloc(), spec, s.Dir, accounts[spec.Name].env)
	for scope := range s.outsideIn {
		for _, source := range scope.env {
			if !slices.Contains(without, source.name) {
				maps.Copy(env.Vars, source.vars)
			}
		}
	}
	return env, err
}

// Isolated reports whether the task has a file system of its own, in which its folders are /alloc, /local and /secrets.
func (s *Scope) Isolated() bool {
	_, isolates := s.runner.host.Drivers[s.Task().Driver].(driver.Isolator)
	return isolates
}

// SetNetwork records where the group is in a network of its own, for the servers and for its tasks' environment.
func (s *Scope) SetNetwork(status model.NetworkStatus) {
	s.runner.update(func(now *situation) { now.Network = &status })
}

// Locate finds a path that the task's spec names, which may have references.
func (s *Scope) Locate(name string) (allocdir.Place, error) {
	env, err := s.OwnEnv()
	if err != nil {
		return allocdir.Place{}, err
	}
	return s.Dir.Locate(s.Task().Name, env.Text(name), s.Isolated())
}

// Shape has a function change what the driver is given at each start, as to add a mount. A group's applies to all its tasks.
func (s *Scope) Shape(change func(*driver.Task)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shapes = append(s.shapes, change)
}

// Share leaves a value for later hooks of the scope, and of a group's tasks, which find it by its type.
func Share[T any](s *Scope, value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared == nil {
		s.shared = map[any]any{}
	}
	s.shared[(*T)(nil)] = value
}

// Shared returns what Share left, or the zero value.
func Shared[T any](s *Scope) (value T) {
	for scope := range s.outsideIn {
		if found, ok := scope.shared[(*T)(nil)]; ok {
			value = found.(T)
		}
	}
	return value
}

// outsideIn yields the group's scope and then the task's, each under its lock.
func (s *Scope) outsideIn(yield func(*Scope) bool) {
	for _, scope := range []*Scope{s.group, s} {
		if scope != nil {
			scope.mu.Lock()
			more := yield(scope)
			if scope.mu.Unlock(); !more {
				return
			}
		}
	}
}

// WriteSecret replaces a file in the task's secrets folder, all at once.
func (s *Scope) WriteSecret(name string, data []byte) error {
	return s.Dir.Write(s.Task().Name+"/secrets/"+name, data, 0o644, s.Owner)
}

// each edits the scope's tasks that are not dead.
func (s *Scope) each(edit func(now *situation, i int)) {
	s.runner.update(func(now *situation) {
		for i := range now.Tasks {
			if (s.i == i || s.i == wholeGroup) && !now.dead(i) {
				edit(now, i)
			}
		}
	})
}

// Note adds an event to the task, or to each of a group's. Details are pairs of key and value.
func (s *Scope) Note(kind, message string, details ...string) {
	s.each(func(now *situation, i int) { note(&now.Tasks[i], kind, message, details...) })
}

// Fail stops the task, or a group's, as failed.
func (s *Scope) Fail(err error) {
	s.each(func(now *situation, i int) {
		note(&now.Tasks[i], "Killing", err.Error(), "kill_reason", err.Error(), "fails_task", "true")
		now.Tasks[i].State.Failed = true
	})
}

// Restart restarts the task, or a group's, if it is running. A failure counts against its restart policy.
func (s *Scope) Restart(reason string, failure bool) {
	s.each(func(now *situation, i int) { now.restartRunning(i, reason, failure) })
}

// Apply acts on a change_mode of "restart" or "signal". A task that is not running will see the change when it starts.
func (s *Scope) Apply(changeMode, signalName, reason string) error {
	switch changeMode {
	case "restart":
		s.Restart(reason, false)
	case "signal":
		signal, ok := parseSignal(signalName)
		if !ok {
			return fmt.Errorf("the change_signal %q is not a signal, such as SIGHUP", signalName)
		}
		if now, _ := s.runner.look(); now.running(s.i) {
			if run := s.runner.findRun(s.ctx, now, s.i); run != nil {
				s.Note("Signaling", reason, "signal", signalName)
				run.Signal(signal)
			}
		}
	}
	return nil
}

// Exec runs a command beside one of the group's tasks, and returns its exit code.
func (s *Scope) Exec(ctx context.Context, task string, command driver.Command) (int, error) {
	return s.runner.Exec(ctx, task, command)
}
