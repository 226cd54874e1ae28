// Package workload runs the leader's controllers of jobs and nodes, which are its sub-packages.
package workload

import (
	"context"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Step is a pure decision: the command that is due, or else nil and when one will be (0 if it is not known).
type Step func(state *store.Snapshot, now model.Instant) (due store.Command, next model.Instant)

// On returns a controller that takes the step again whenever its time comes or anything that it read changes.
func (step Step) On(state *store.Store) func(context.Context, store.Writer) error {
	return func(ctx context.Context, log store.Writer) error { return step.run(ctx, state, log) }
}

func (step Step) run(ctx context.Context, state *store.Store, log store.Writer) error {
	var due store.Command
	var next model.Instant
	decide := func(s *store.Snapshot) error { due, next = step(s, model.Now()); return nil }
	for after := uint64(0); ctx.Err() == nil; {
		waiting, cancel := context.WithCancel(ctx)
		if next != 0 {
			cancel()
			waiting, cancel = context.WithTimeout(ctx, next.Sub(model.Now()))
		}
		index, _ := state.Query(waiting, after, decide)
		timeUp := waiting.Err() != nil
		cancel()
		if after = max(index, 1); timeUp || due != nil {
			after = 0
		}
		if due != nil {
			if _, err := log.Write(ctx, due); err != nil {
				return err
			}
		}
	}
	return nil
}
