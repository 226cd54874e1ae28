package kv

import (
	"context"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	// TombstoneTTL is longer than any blocking query, so each learns of a deletion by its own index.
	TombstoneTTL = 15 * time.Minute
	// sweepBytes bounds the keys of one command.
	sweepBytes = 64 << 10
)

// Sweeper returns the controller that collects old tombstones and lock delays.
func Sweeper(state *store.Store) func(context.Context, store.Writer) error {
	return func(ctx context.Context, log store.Writer) error {
		// The first sweep is at once, or a cluster whose terms are short would never make one.
		for tick := time.Tick(TombstoneTTL); ; {
			for _, sweep := range sweeps(state.Snapshot(), model.Now()) {
				if _, err := log.Write(ctx, sweep); err != nil {
					return err
				}
			}
			select {
			case <-tick:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

func sweeps(s *store.Snapshot, now model.Instant) (commands []*store.SweepKV) {
	before, room := now.Add(-TombstoneTTL), 0
	add := func(key string) {
		if room -= len(key); room < 0 {
			commands, room = append(commands, &store.SweepKV{Before: before}), sweepBytes
		}
		last := commands[len(commands)-1]
		last.Keys = append(last.Keys, key)
	}
	for stone := range store.Tombstones.All(s) {
		if stone.Key != store.Horizon && stone.Time < before {
			add(stone.Key)
		}
	}
	for delay := range store.LockDelays.All(s) {
		if delay.Until <= now {
			add(delay.Key)
		}
	}
	return commands
}
