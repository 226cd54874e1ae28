package template

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/template/render"
)

// A watchKey is a query and whose rights it is made with.
type watchKey struct {
	query render.Query
	// Rights in the cluster go with these names, so the instances of a task have the same.
	namespace, job, group, task string
	// A Vault token and a folder are one instance's own.
	own *runner.Scope
}

// A watch keeps the answer to one query current. The engine's lock guards it.
type watch struct {
	engine  *Engine
	query   render.Query
	readers []*reader
	stop    context.CancelFunc

	answer  render.Answer // with no status until there is one
	trouble string        // why the last try brought none
}

// join adds a reader to a query's watch, which starts with its first.
func (e *Engine) join(r *reader, query render.Query) *watch {
	key := r.keyOf(query)
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.watches[key]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &watch{engine: e, query: query, stop: stop}
		e.watches[key] = w
		e.watching.Go(func() {
			switch query.Source {
			case render.File:
				w.followFile(ctx, r.scope)
			case render.Vault:
				w.followVault(ctx, r.scope)
			default:
				w.followCluster(ctx)
			}
		})
	}
	w.readers = append(w.readers, r)
	return w
}

// leave ends a watch with its last reader.
func (e *Engine) leave(r *reader, w *watch) {
	key := r.keyOf(w.query)
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.readers = slices.DeleteFunc(w.readers, func(other *reader) bool { return other == r }); len(w.readers) == 0 {
		w.stop()
		delete(e.watches, key)
	}
}

// publish wakes the readers if the answer is news.
func (w *watch) publish(answer render.Answer) {
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	if w.trouble = ""; answer.Status == w.answer.Status && bytes.Equal(answer.Body, w.answer.Body) {
		return
	}
	w.answer = answer
	for _, r := range w.readers {
		select {
		case r.woken <- struct{}{}:
		default:
		}
	}
}

// fail leaves the last answer standing.
func (w *watch) fail(err error) {
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	w.trouble = err.Error()
}

// A reader is one task's use of watches.
type reader struct {
	engine  *Engine
	scope   *runner.Scope
	watches map[render.Query]*watch
	woken   chan struct{} // one of them has a new answer
	told    string        // the task's last event about its templates
}

func (e *Engine) newReader(s *runner.Scope) *reader {
	return &reader{engine: e, scope: s, watches: map[render.Query]*watch{}, woken: make(chan struct{}, 1)}
}

func (r *reader) keyOf(query render.Query) watchKey {
	if query.Source == render.File || query.Source == render.Vault {
		return watchKey{query: query, own: r.scope}
	}
	alloc := r.scope.Alloc()
	return watchKey{query: query, namespace: alloc.Job.Namespace, job: alloc.Job.ID, group: alloc.Group, task: r.scope.Task().Name}
}

// follow leaves the watches of all queries but these.
func (r *reader) follow(queries map[render.Query]bool) {
	maps.DeleteFunc(r.watches, func(query render.Query, w *watch) bool {
		if !queries[query] {
			r.engine.leave(r, w)
		}
		return !queries[query]
	})
}

// answers starts what watches are lacking, and describes the queries that have no answer yet.
func (r *reader) answers(queries []render.Query) (answers map[render.Query]render.Answer, awaited []string) {
	for _, query := range queries {
		if r.watches[query] == nil {
			r.watches[query] = r.engine.join(r, query)
		}
	}
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	answers = make(map[render.Query]render.Answer, len(queries))
	for _, query := range queries {
		w := r.watches[query]
		if answers[query] = w.answer; w.answer.Status == 0 {
			awaited = append(awaited, string(query.Source)+"("+query.Path+"): "+cmp.Or(w.trouble, "no answer yet"))
		}
	}
	return answers, awaited
}
