package variables

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload"
)

// Leases holds the time at which each lock lapses. Only the leader knows these, so a renewal
// costs no write. A new leader gives every lock a whole TTL: an election may lengthen a
// lease, and never cuts one short. Nor does a jump of the wall clock, since these times are monotonic.
type Leases struct {
	mu     sync.Mutex
	lapses map[model.ID]time.Time // nil between terms
}

// Renew gives a lock another TTL, and reports false if it has lapsed already.
func (l *Leases) Renew(lock *model.VariableLock) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	lapse, timed := l.lapses[lock.ID]
	if timed && now.Before(lapse) { // one that is not timed yet gets its TTL when it is
		l.lapses[lock.ID] = now.Add(lock.TTL)
	}
	return !timed || now.Before(lapse)
}

// Expire releases each lock that has lapsed, once its delay has passed too. It runs for a leader's term.
func (l *Leases) Expire(ctx context.Context, state *store.Store, log store.Writer) error {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lapses = nil
	}()
	return workload.Step(l.step).On(state)(ctx, log)
}

func (l *Leases) step(state *store.Snapshot, now model.Instant) (due store.Command, next model.Instant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lapses := make(map[model.ID]time.Time, len(l.lapses))
	for v := range store.VariablesByLock.All(state) {
		lapse, timed := l.lapses[v.Lock.ID]
		if !timed {
			lapse = time.Now().Add(v.Lock.TTL)
		}
		lapses[v.Lock.ID] = lapse
		if free := now.Add(time.Until(lapse.Add(v.Lock.LockDelay))); free <= now {
			due = &store.UnlockVariable{Key: v.Key(), Holder: v.Lock.ID}
		} else if next == 0 || free < next {
			next = free
		}
	}
	l.lapses = lapses
	return due, next
}
