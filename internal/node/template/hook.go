// Package template renders a task's templates, keeps them current, and reads its secret blocks.
//
// What a template means is for the render package to say. This one watches the
// answers to its queries, writes its file, and tells the task of a change.
package template

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/template/render"
)

// Settings are the operator's.
type Settings struct {
	FunctionDenylist []string
	// UseConsulToken lends templates the token that the agent has for a Consul outside muster.
	UseConsulToken bool
	BlockQueryWait time.Duration
	// WaitMin and WaitMax are for a template that has no wait block, and the bounds for one that has.
	WaitMin, WaitMax, BoundMin, BoundMax time.Duration
}

// A Source answers queries under any host name.
type Source struct {
	*http.Client
	// Foreign says that it is outside muster, so that a task's identity means nothing to it.
	Foreign bool
}

// An Engine serves the templates of one node. It costs nothing until there are some.
type Engine struct {
	settings      Settings
	nomad, consul Source
	renderer      *render.Renderer

	watching sync.WaitGroup
	mu       sync.Mutex
	watches  map[watchKey]*watch
}

// New takes what reaches Nomad's API and Consul's.
func New(settings Settings, nomad *http.Client, consul Source) *Engine {
	return &Engine{settings: settings, nomad: Source{Client: nomad}, consul: consul, renderer: render.NewRenderer(), watches: map[watchKey]*watch{}}
}

// Wait returns when the watches have ended, which they do with the last of their tasks' hooks.
func (e *Engine) Wait() { e.watching.Wait() }

// Hook holds a task back until all its templates are rendered, and then follows those that can change.
func (e *Engine) Hook(ctx context.Context, s *runner.Scope) error {
	if len(s.Task().Templates) == 0 {
		return nil
	}
	k := &keeper{reader: e.newReader(s)}
	err := k.load()
	if err == nil && !s.Resumed() {
		err = k.renderAll(ctx)
	}
	if err != nil || k.settled() {
		k.follow(nil)
		return err
	}
	s.Shape(k.noticeStart)
	s.Go(func() {
		defer k.follow(nil)
		k.keep(ctx)
	})
	return nil
}
