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

// A watch is one of the configuration's, and where it stands there.
type watch struct {
	*consulwatch.Watch
	at string
}

func parseWatches(blocks config.Blocks) (watches []watch, _ error) {
	for _, block := range blocks {
		parsed, err := consulwatch.Parse(document.Values(block.Entries))
		if err == nil && !parsed.HasHandler() {
			err = fmt.Errorf("the %s watch needs args or an http_handler_config", parsed.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: watches: %w", block.At, err)
		}
		watches = append(watches, watch{parsed, block.At})
	}
	return watches, nil
}

// prepareWatches returns what stops the configuration's watches and starts these.
func (a *Agent) prepareWatches(blocks config.Blocks) (change, error) {
	watches, err := parseWatches(blocks)
	if err != nil {
		return nil, err
	}
	runs := make([]func(context.Context), len(watches))
	for i, watch := range watches {
		if runs[i], err = a.prepareWatch(watch); err != nil {
			return nil, fmt.Errorf("%s: watches: %w", watch.at, err)
		}
	}
	return func() {
		a.discovery.stopWatches()
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		for _, run := range runs {
			running.Go(func() { run(ctx) })
		}
		a.discovery.stopWatches = func() { cancel(); running.Wait() }
	}, nil
}

func (a *Agent) startWatches() error {
	a.discovery.stopWatches = func() {}
	a.undo = append(a.undo, func() error { a.discovery.stopWatches(); return nil })
	start, err := a.prepareWatches(a.config.Discovery.Watches)
	if err == nil {
		start()
	}
	return err
}

func (a *Agent) prepareWatch(watch watch) (run func(context.Context), _ error) {
	token := func() string { return cmp.Or(watch.Token, string(a.discovery.tokens.Default())) }
	client, err := consul.NewClient(&consul.Config{
		Address: "agent", Scheme: "http", Datacenter: watch.Datacenter,
		HttpClient: &http.Client{Transport: withToken{a.discovery.api.Client.Transport, token}},
	})
	logger := a.logger.With("watch", watch.at)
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
