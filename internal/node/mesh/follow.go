package mesh

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

const (
	// wait is short so that a server which has silently gone is soon given up.
	wait = time.Minute
	// longestPause bounds how long after the servers' return an old intention still holds.
	longestPause = 3 * time.Second
)

// A follower keeps what one allocation's sidecars know up to date, with blocking queries.
type follower struct {
	ctx    context.Context
	scope  *runner.Scope
	client *http.Client
	token  func() (model.Secret, error)
	// dir keeps the last answers, from which a restarted agent works until it reaches a server.
	dir      string
	troubled func(error)
}

// needless reports that all tasks are dead. The servers delete the token as soon as they hear so, which can be before ctx ends.
func (f *follower) needless() bool {
	return !slices.ContainsFunc(f.scope.States(), func(task model.TaskState) bool { return task.State != model.TaskDead })
}

// An answer is what matters of a response.
type answer struct {
	Body          json.RawMessage
	DefaultPolicy string
	index         string
}

// A fact is the latest that the servers have said of something. It holds for as long as they are away.
type fact[T any] struct {
	what  string
	value atomic.Pointer[T]
	known chan struct{}
}

// get waits only for the first answer.
func (f *fact[T]) get(ctx context.Context) (*T, error) {
	select {
	case <-f.known:
		return f.value.Load(), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the servers have not given %s", f.what)
	}
}

// follow watches a path, whose JSON is a Body from which a T is made.
func follow[Body, T any](f *follower, what, path string, query url.Values, digest func(Body, answer) (T, error)) *fact[T] {
	latest := &fact[T]{what: what, known: make(chan struct{})}
	announce := sync.OnceFunc(func() { close(latest.known) })
	learn := func(a answer) error {
		var body Body
		if err := json.Unmarshal(a.Body, &body); err != nil {
			return err
		}
		value, err := digest(body, a)
		if err == nil {
			latest.value.Store(&value)
			announce()
		}
		return err
	}
	target := url.URL{Scheme: "http", Host: "agent", Path: path, RawQuery: query.Encode()}
	file := filepath.Join(f.dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(target.String()))))
	if a, err := recall(file); err == nil {
		_ = learn(a) // or else the servers are waited for
	}
	f.scope.Go(func() {
		for index, pauses, failing := "", retry.Pauses(), false; f.ctx.Err() == nil; {
			a, err := f.ask(target, index)
			if err == nil && a.index != index {
				if err = learn(a); err == nil {
					err = remember(file, a)
				}
			}
			if index = a.index; err == nil {
				pauses.Reset()
				failing = false
				continue
			}
			if f.ctx.Err() != nil || f.needless() {
				return
			}
			if err = fmt.Errorf("cannot follow %s: %w", what, err); latest.value.Load() == nil {
				f.troubled(err)
			} else if !failing {
				f.scope.Logger.Warn("a sidecar goes on with what it last heard", "alloc", f.scope.Alloc().ID, "error", err)
			}
			index, failing = "", true
			retry.Sleep(f.ctx, min(pauses.NextBackOff(), longestPause))
		}
	})
	return latest
}

// ask returns once the index has passed, if one is given.
func (f *follower) ask(target url.URL, index string) (a answer, _ error) {
	token, err := f.token()
	if err != nil {
		return a, err
	}
	if query := target.Query(); index != "" {
		query.Set("index", index)
		query.Set("wait", wait.String())
		target.RawQuery = query.Encode()
	}
	ctx, cancel := context.WithTimeout(f.ctx, wait+wait/4)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return a, err
	}
	request.Header.Set("X-Consul-Token", string(token))
	reply, err := f.client.Do(request)
	if err != nil {
		return a, err
	}
	defer reply.Body.Close()
	a = answer{DefaultPolicy: reply.Header.Get("X-Consul-Default-Intention-Policy"), index: reply.Header.Get("X-Consul-Index")}
	if a.Body, err = io.ReadAll(reply.Body); err == nil && (reply.StatusCode != http.StatusOK || a.index == "") {
		err = errors.New(string(a.Body))
	}
	return a, err
}

func recall(file string) (a answer, _ error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return a, err
	}
	err = json.Unmarshal(text, &a)
	return a, err
}

func remember(file string, a answer) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return atomicfile.Write(file, text)
}
