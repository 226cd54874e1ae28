package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulwatch"
	"github.com/muster/muster/internal/document"
)

// replaceWatches stops the configuration's watches and starts these, unless one of them is wrong.
func (a *Agent) replaceWatches(blocks config.Blocks) error {
	var runs []func(context.Context)
	for _, block := range blocks {
		run, err := a.prepareWatch(block)
		if err != nil {
			return fmt.Errorf("%s: watches: %w", block.At, err)
		}
		runs = append(runs, run)
	}
	if stop := a.discovery.stopWatches; stop != nil {
		stop()
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(func() { run(ctx) })
	}
	a.discovery.stopWatches = func() { cancel(); running.Wait() }
	return nil
}

func (a *Agent) startWatches() error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	a.undo = append(a.undo, func() error {
		a.reloading.Lock()
		defer a.reloading.Unlock()
		return a.replaceWatches(nil)
	})
	return a.replaceWatches(a.config.Discovery.Watches)
}

func (a *Agent) prepareWatch(block document.Entry) (run func(context.Context), _ error) {
	watch, err := consulwatch.Parse(document.Values(block.Entries))
	if err != nil {
		return nil, err
	}
	if !watch.HasHandler() {
		return nil, fmt.Errorf("the %s watch needs args or an http_handler_config", watch.Type)
	}
	token := func() string { return cmp.Or(watch.Token, string(a.discovery.tokens.Default())) }
	client, err := consul.NewClient(&consul.Config{
		Address: "agent", Scheme: "http", Datacenter: watch.Datacenter,
		HttpClient: &http.Client{Transport: withToken{a.discovery.api.Client.Transport, token}},
	})
	logger := a.logger.With("watch", block.At)
	return func(ctx context.Context) {
		_ = watch.Follow(ctx, client, logWriter{logger, slog.LevelError}, func(index uint64, result any) error { // only the context ends it
			output := logWriter{logger, slog.LevelDebug}
			if err := watch.Handle(ctx, index, result, output, output); err != nil && ctx.Err() == nil {
				logger.Error("a watch's handler failed", "error", err)
			}
			return nil
		})
	}, err
}

// withToken overrides the token that the client library takes from the agent's environment.
type withToken struct {
	next  http.RoundTripper
	token func() string
}

func (t withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Consul-Token", t.token())
	return t.next.RoundTrip(r)
}

type logWriter struct {
	logger *slog.Logger
	level  slog.Level
}

func (w logWriter) Write(text []byte) (int, error) {
	w.logger.Log(context.Background(), w.level, string(bytes.TrimSpace(text)))
	return len(text), nil
}
