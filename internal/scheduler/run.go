package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// These bound the plans, and the changes in them, that an urgent job can find ahead of its own.
// With more, the nodes' reports get too small a share of the log, and fall seconds behind.
const maxInFlight, maxChanges = 128, 1000

// Run schedules until the context ends or the log fails.
func (d *Desk) Run(ctx context.Context, state *store.Store, log store.Writer) error {
	s := New(state, newRandom())
	type landing struct {
		plan *store.Plan
		err  error
	}
	landings := make(chan landing, maxInFlight)
	var writers sync.WaitGroup
	defer writers.Wait()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = s
	defer func() { d.running = nil }()

	for inFlight, changes := 0, 0; ; {
		for s.catchUp(); inFlight < maxInFlight && changes < maxChanges && len(landings) == 0 && ctx.Err() == nil; inFlight++ {
			began := time.Now()
			plan := s.Next(model.Now())
			if plan == nil {
				break
			}
			if job := store.Jobs.Get(s.feed.Snapshot(), plan.Job); job != nil {
				metrics.MeasureSince([]string{"nomad", "worker", "invoke_scheduler", string(job.Type)}, began)
			}
			changes += plan.Changes()
			writers.Go(func() {
				_, err := log.Write(ctx, plan)
				landings <- landing{plan, err}
			})
		}
		if alarm.Stop(); inFlight < maxInFlight {
			if at, now := s.queue.alarm(), model.Now(); at != 0 {
				alarm.Reset(max(at.Sub(now), 10*time.Millisecond)) // it stays overdue while the queue is paused
			}
		}
		var l landing
		news := s.feed.Ready()
		d.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-news:
		case <-alarm.C:
		case l = <-landings:
		}
		if d.mu.Lock(); ctx.Err() != nil {
			return nil
		}
		if l.plan != nil {
			inFlight, changes = inFlight-1, changes-l.plan.Changes()
			if err := s.land(ctx, log, l.plan, l.err); err != nil {
				return err
			}
		}
	}
}

// newRandom is strong enough to draw IDs from.
func newRandom() *rand.Rand {
	first, second := model.NewID(), model.NewID()
	return rand.New(rand.NewChaCha8([32]byte(append(first[:], second[:]...))))
}

// land settles a plan. One that can never apply fails its evaluations, and no others.
func (s *Scheduler) land(ctx context.Context, log store.Writer, plan *store.Plan, err error) error {
	if errors.Is(err, store.ErrFault) || errors.Is(err, model.ErrInvalid) {
		_, err = log.Write(ctx, failure(plan, err.Error()))
	}
	if err != nil && !errors.Is(err, store.ErrStale) {
		// The plan may yet apply, so the ledger cannot be trusted: the next term starts a new one.
		return fmt.Errorf("scheduling job %s: %w", plan.Job.JobID, err)
	}
	s.Landed(plan, err != nil)
	return nil
}
