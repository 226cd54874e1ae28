// Package periodic launches the children of periodic jobs when their time comes.
//
// How far each schedule has come is in the store, and moves in the same commit as a
// launch, so a new leader neither repeats a launch nor overlooks one.
package periodic

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidwall/btree"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

const (
	// maxInFlight is how many launches that are due together may share a write to the disk.
	maxInFlight = 64
	// maxSleep bounds how late a launch is after the clock is set, which timers do not follow.
	maxSleep = time.Minute
)

// An appointment is a job's next launch.
type appointment struct {
	*model.Schedule
	timetable
	due model.Instant
}

type launcher struct {
	feed   *table.Feed
	logger *slog.Logger
	byJob  map[model.JobKey]*appointment
	byTime *btree.BTreeG[*appointment]
}

// Run launches jobs until the context ends or the log fails.
func Run(ctx context.Context, state *store.Store, log store.Writer, logger *slog.Logger) error {
	l := launcher{feed: state.Follow(), logger: logger}
	l.reset()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		l.catchUp()
		if err := l.launchDue(ctx, log); err != nil {
			return err
		}
		alarm.Stop()
		if first, ok := l.byTime.Min(); ok {
			alarm.Reset(min(first.due.Sub(model.Now()), maxSleep))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-l.feed.Ready():
		case <-alarm.C:
		}
	}
}

func (l *launcher) reset() {
	l.byJob = map[model.JobKey]*appointment{}
	l.byTime = btree.NewBTreeG(func(a, b *appointment) bool {
		return cmp.Or(cmp.Compare(a.due, b.due), a.Compare(b.JobKey)) < 0
	})
	for schedule := range store.Schedules.All(l.feed.Snapshot()) {
		l.book(schedule.JobKey)
	}
}

func (l *launcher) catchUp() {
	for commit := range l.feed.Commits() {
		if commit.Restored {
			l.reset()
		}
		for _, change := range store.Schedules.Changes(commit) {
			l.book(change.Row().JobKey)
		}
	}
}

// book replaces a job's appointment with the one that its schedule now calls for, if any.
func (l *launcher) book(job model.JobKey) {
	if old := l.byJob[job]; old != nil {
		l.byTime.Delete(old)
		delete(l.byJob, job)
	}
	state := l.feed.Snapshot()
	schedule := store.Schedules.Get(state, job)
	if schedule == nil {
		return
	}
	times, err := newTimetable(store.Jobs.Get(state, job).Periodic)
	if err != nil {
		l.logger.Error("cannot schedule a periodic job", "namespace", job.Namespace, "job", job.JobID, "error", err)
		return
	}
	if due := times.next(schedule.Through); due != 0 {
		l.byJob[job] = &appointment{schedule, times, due}
		l.byTime.Set(l.byJob[job])
	}
}

// launchDue leaves the next appointments to be booked when the launches show in the feed.
func (l *launcher) launchDue(ctx context.Context, log store.Writer) error {
	var writes errgroup.Group
	writes.SetLimit(maxInFlight)
	for now := model.Now(); ; {
		a, ok := l.byTime.Min()
		if !ok || a.due > now {
			return writes.Wait()
		}
		l.byTime.Delete(a)
		launch := &store.LaunchPeriodic{Job: a.JobKey, From: a.Through, To: a.due}
		if following := a.next(a.due); following != 0 && following <= now {
			launch.To = now // one launch stands for all that were missed
		}
		writes.Go(func() error {
			_, err := log.Write(ctx, launch)
			if launch.Refusal != nil {
				l.logger.Warn("refused a periodic launch", "namespace", a.Namespace, "job", a.JobID, "error", launch.Refusal)
			}
			if launch.Skipped {
				l.logger.Info("skipped a periodic launch, as the last has not ended", "namespace", a.Namespace, "job", a.JobID)
			}
			if errors.Is(err, store.ErrStale) {
				return nil
			}
			return err
		})
	}
}
