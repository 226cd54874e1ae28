package kv

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// maxExpiries bounds one command.
const maxExpiries = 512

// Leases are the clocks of the sessions that have a TTL. Only the leader keeps them, so a
// renewal costs the log nothing, and a new leader gives each session its whole lease again.
type Leases struct {
	mu     sync.Mutex
	timers map[model.ID]*time.Timer
}

// Renew starts a session's lease again, and reports false if it has already run out.
func (l *Leases) Renew(session *model.Session) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	timer := l.timers[session.ID]
	if timer == nil { // it has no TTL, or its lease is about to start
		return true
	}
	if !timer.Stop() {
		return false
	}
	timer.Reset(session.Lease())
	return true
}

// Keeper returns the controller that ends the sessions whose leases run out.
func (l *Leases) Keeper(state *store.Store) func(context.Context, store.Writer) error {
	return func(ctx context.Context, log store.Writer) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer l.stop()
		expired := make(chan model.ID, maxExpiries)
		expire := func(id model.ID) {
			select {
			case expired <- id:
			case <-ctx.Done():
			}
		}
		feed := state.Follow()
		l.restart(feed.Snapshot(), expire)
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-feed.Ready():
				l.follow(feed, expire)
			case id := <-expired:
				end := &store.EndSessions{IDs: []model.ID{id}}
				for range len(expired) {
					end.IDs = append(end.IDs, <-expired)
				}
				if _, err := log.Write(ctx, end); err != nil {
					return err
				}
			}
		}
	}
}

func (l *Leases) follow(feed *table.Feed, expire func(model.ID)) {
	for commit := range feed.Commits() {
		if commit.Restored {
			l.restart(commit.Snapshot, expire)
			continue
		}
		for _, change := range store.Sessions.Changes(commit) {
			l.set(change.Row().ID, change.New, expire)
		}
	}
}

func (l *Leases) restart(state *store.Snapshot, expire func(model.ID)) {
	l.stop()
	for session := range store.Sessions.All(state) {
		l.set(session.ID, session, expire)
	}
}

// set starts the lease of a session, or drops it if that is nil.
func (l *Leases) set(id model.ID, session *model.Session, expire func(model.ID)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if timer := l.timers[id]; timer != nil {
		timer.Stop()
		delete(l.timers, id)
	}
	if session != nil && session.Lease() > 0 {
		l.timers[id] = time.AfterFunc(session.Lease(), func() { expire(id) })
	}
}

func (l *Leases) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, timer := range l.timers {
		timer.Stop()
	}
	l.timers = map[model.ID]*time.Timer{}
}
