package runner

import (
	"context"
	"fmt"
)

// scope returns the scope of a task or of the wholeGroup, and starts its hooks if it is new.
// The context is that of Run.
func (r *Runner) scope(ctx context.Context, i int) *Scope {
	var group *Scope
	hooks := r.host.GroupHooks
	if i != wholeGroup {
		group, hooks = r.scope(ctx, wholeGroup), r.host.TaskHooks
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scopes[i] != nil {
		return r.scopes[i]
	}
	s := &Scope{Dir: r.Dir, Logger: r.host.Logger, runner: r, i: i, group: group, ready: make(chan struct{})}
	s.resumed = i == wholeGroup && r.now.begun() || i != wholeGroup && r.now.running(i)
	s.open(ctx)
	s.Go(func() {
		defer r.wakeServices()
		defer close(s.ready)
		if s.err = s.setUp(hooks); s.err != nil && s.resumed && s.ctx.Err() == nil {
			s.Logger.Warn("cannot resume all that a running task had", "alloc", r.ID, "error", s.err)
		}
	})
	if r.scopes == nil {
		r.scopes = map[int]*Scope{}
	}
	r.scopes[i] = s
	return s
}

func (s *Scope) setUp(hooks []Hook) error {
	r := s.runner
	// Nothing may exist that a later agent would not know to be its own.
	if r.recorded != nil {
		if err := r.recorded.Wait(); err != nil {
			return fmt.Errorf("the node cannot record the allocation: %w", err)
		}
	}
	accounts, err := r.accounts()
	if err != nil {
		return err
	}
	if s.group != nil {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-s.group.ready:
		}
		if s.Owner = accounts[s.Task().Name].owner; s.group.err != nil {
			return s.group.err
		}
	}
	for _, hook := range hooks {
		if err := hook(s.ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// closeScope ends a scope, if there is one, and waits for its hooks' work.
func (r *Runner) closeScope(i int) {
	r.mu.Lock()
	s := r.scopes[i]
	delete(r.scopes, i)
	r.mu.Unlock()
	if s != nil {
		s.close()
	}
}

// awaitHooks returns the task's scope and its hooks' error, or nil if the task is not to start after all.
func (t task) awaitHooks(ctx context.Context) (*Scope, error) {
	for s := t.scope(ctx, t.i); ; {
		now, changed := t.look()
		if now.stopCause(t.i) != nil {
			return nil, nil
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-changed:
		case <-s.ready:
			if s.err == nil {
				return s, nil
			}
			if t.closeScope(t.i); !s.resumed || ctx.Err() != nil {
				return nil, s.err
			}
			s = t.scope(ctx, t.i) // what could not be resumed may well be set up anew
		}
	}
}
