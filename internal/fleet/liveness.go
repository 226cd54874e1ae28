package fleet

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Heartbeats says how long a node may be silent, in the terms of Nomad's server settings.
type Heartbeats struct {
	MinTTL       time.Duration
	MaxPerSecond float64
	Grace        time.Duration
	FailoverTTL  time.Duration // after an election
}

func (h Heartbeats) ttl(nodes int) time.Duration {
	return max(h.MinTTL, time.Duration(float64(nodes)/h.MaxPerSecond*float64(time.Second)))
}

// maxDown is how many nodes one command marks down; each may bring hundreds of evaluations.
const maxDown = 64

// A leader that misses its own pulse has been paused, and could not hear the nodes. They get the amnesty to come back.
const pulse, amnesty = time.Second, 5 * time.Second

// liveness holds a deadline for each ready node. Heartbeats never reach the log; only a missed one does.
type liveness struct {
	mu      sync.Mutex
	timers  map[model.ID]*time.Timer
	overdue map[model.ID]struct{}
	wake    chan struct{}
}

func newLiveness() *liveness {
	return &liveness{timers: map[model.ID]*time.Timer{}, overdue: map[model.ID]struct{}{}, wake: make(chan struct{}, 1)}
}

// expect sets how soon a node has to be heard from again.
func (l *liveness) expect(node model.ID, within time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.overdue, node)
	if timer := l.timers[node]; timer != nil && timer.Stop() {
		timer.Reset(within)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(within, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timers[node] != timer { // it was heard from just in time
			return
		}
		delete(l.timers, node)
		l.overdue[node] = struct{}{}
		select {
		case l.wake <- struct{}{}:
		default:
		}
	})
	l.timers[node] = timer
}

// run marks overdue nodes down.
func (l *liveness) run(ctx context.Context, log store.Writer, logger *slog.Logger) error {
	defer l.stop()
	ticks := time.NewTicker(pulse)
	defer ticks.Stop()
	var resumed time.Time
	for {
		waiting := time.Now()
		select {
		case <-ctx.Done():
			return nil
		case <-l.wake:
		case <-ticks.C:
		}
		if time.Since(waiting) > 2*pulse {
			resumed = time.Now()
		}
		if time.Since(resumed) < amnesty {
			continue
		}
		for batch := range slices.Chunk(l.takeOverdue(), maxDown) {
			if _, err := log.Write(ctx, &store.MarkNodesDown{IDs: batch}); err != nil {
				return err
			}
			logger.Warn("nodes missed their heartbeats", "count", len(batch), "first", batch[0])
		}
	}
}

func (l *liveness) takeOverdue() []model.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.overdue)
	return slices.Collect(maps.Keys(l.overdue))
}

func (l *liveness) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, timer := range l.timers {
		timer.Stop()
	}
}
