package template

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/driver"
)

// changes is how far a task is from being told that its files have changed.
type changes struct {
	written time.Time // the last of them
	due     time.Time // after the splay
	stopped bool      // the task was not running when they were due

	mu        sync.Mutex
	run       string
	described time.Time // when that run was given its environment
}

func (c *changes) noticeStart(task *driver.Task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if task.RunID != c.run {
		c.run, c.described = task.RunID, time.Now()
	}
}

// startedWithThem is false for a start that was already under way, as while an image is pulled.
func (c *changes) startedWithThem() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped && c.described.After(c.written)
}

// announce acts on the change modes of the templates that have changed, if it is time. If the
// task is not running it waits to see what the task starts with, and returns a channel for that.
func (k *keeper) announce(ctx context.Context, alarm *alarm) <-chan struct{} {
	changed := slices.DeleteFunc(slices.Clone(k.templates), func(t *template) bool { return !t.Owed || !t.written() })
	if len(changed) == 0 {
		return nil
	}
	rolling := slices.ContainsFunc(changed, (*template).rolls)
	if rolling { // its splay came before its turn
		k.due = time.Now()
	} else if k.due.IsZero() {
		splay := slices.MaxFunc(changed, func(a, b *template) int { return cmp.Compare(a.Splay, b.Splay) }).Splay
		k.due = time.Now().Add(rand.N(splay + 1))
	}
	if time.Now().Before(k.due) {
		alarm.set(k.due)
		return nil
	}
	if next := k.scope.Changed(); !k.scope.Running() {
		if rolling && !k.stopped { // the change may be what it needs to stay up
			k.scope.Hasten()
		}
		k.stopped = true
		return next
	}
	if !k.startedWithThem() {
		if err := k.act(ctx, changed); ctx.Err() != nil {
			return nil
		} else if err != nil {
			k.scope.Fail(err)
		}
	}
	for _, t := range changed {
		t.Owed = false
	}
	k.due, k.stopped = time.Time{}, false
	k.save()
	return nil
}

// act restarts the task if any template asks for that, and otherwise sends each signal once and runs each script.
func (k *keeper) act(ctx context.Context, changed []*template) error {
	if i := slices.IndexFunc(changed, func(t *template) bool { return t.ChangeMode == "restart" || t.rolls() }); i >= 0 {
		k.scope.Restart("Template with change_mode "+changed[i].ChangeMode+" re-rendered", false)
		return nil
	}
	sent := map[string]bool{}
	for _, t := range changed {
		var err error
		if t.ChangeMode == "script" {
			err = k.runScript(ctx, t.ChangeScript)
		} else if !sent[t.ChangeSignal] {
			sent[t.ChangeSignal] = true
			err = k.scope.Apply(t.ChangeMode, t.ChangeSignal, "Template re-rendered")
		}
		if err != nil {
			return t.blame(err)
		}
	}
	return nil
}

// runScript returns an error only if that is to fail the task.
func (k *keeper) runScript(ctx context.Context, script *api.ChangeScript) error {
	s, timeout := k.scope, 5*time.Second
	if script.Timeout != nil && *script.Timeout > 0 {
		timeout = *script.Timeout
	}
	env, err := s.Env()
	if err != nil {
		return err
	}
	args := append([]string{*script.Command}, script.Args...)
	for i := range args {
		args[i] = env.Text(args[i])
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	code, err := s.Exec(limited, s.Task().Name, driver.Command{Args: args})
	switch {
	case ctx.Err() != nil:
		return nil
	case limited.Err() != nil:
		err = fmt.Errorf("its change_script %s took more than %v", *script.Command, timeout)
	case err != nil:
		err = fmt.Errorf("its change_script %s cannot be run: %w", *script.Command, err)
	case code != 0:
		err = fmt.Errorf("its change_script %s exited with code %d", *script.Command, code)
	default:
		s.Note("Template", fmt.Sprintf("Template re-rendered, and its change_script %s succeeded", *script.Command))
		return nil
	}
	// A script that the task's own end cut short is no reason to keep it from restarting.
	if script.FailOnError != nil && *script.FailOnError && s.Running() {
		return err
	}
	s.Note("Task hook failed", "Template re-rendered, but "+err.Error())
	return nil
}
