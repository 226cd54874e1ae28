package simulation

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/store"
)

// lease is how long a lock lasts without a renewal.
const lease = 4 * time.Second

// A lock is one that users contend for, and what they believe of it.
type lock struct {
	name string
	// acquire returns a new holder's ID, or none.
	acquire func() model.ID
	renew   func(*server.Server, *store.Snapshot, model.ID) bool
	release func(model.ID)

	mu     sync.Mutex
	holder model.ID
	until  time.Time
}

// claim records that a holder counts on the lock, for a lease from when it asked.
func (w *world) claim(l *lock, holder model.ID, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	until := asked.Add(lease)
	if !time.Now().Before(until) { // the answer came too late to be of use
		return
	}
	if l.holder != holder && time.Now().Before(l.until) {
		w.violated(lockShared, "%s is given to %s while %s has it for another %v", l.name, holder.Short(), l.holder.Short(), time.Until(l.until))
	}
	l.holder, l.until = holder, until
}

func (l *lock) disclaim(holder model.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holder == holder {
		l.until = time.Time{}
	}
}

// contend takes the lock when it can, renews it a few times, and then releases it or lets it lapse.
func (w *world) contend(l *lock, random *rand.Rand) {
	pause := func(most time.Duration) bool { return retry.Sleep(w.ctx, time.Duration(random.Int64N(int64(most)))) }
	for pause(lease) {
		asked := time.Now()
		holder := l.acquire()
		if holder.IsZero() {
			continue
		}
		w.claim(l, holder, asked)
		for renewals := random.IntN(8); renewals > 0 && pause(lease/2); renewals-- {
			asked := time.Now()
			w.read(func(s *server.Server, state *store.Snapshot) {
				if l.renew(s, state, holder) {
					w.claim(l, holder, asked)
				}
			})
		}
		if random.IntN(2) == 0 {
			l.disclaim(holder)
			l.release(holder)
		}
	}
}

// sessionLock is a key that is held by a session with a TTL and no lock delay.
func (w *world) sessionLock() *lock {
	const key, node = "lock", "users"
	w.write(&store.ChangeCatalog{Node: &model.CatalogNode{Name: node, Address: "127.0.3.1"}})
	return &lock{
		name: "the session's lock",
		acquire: func() (none model.ID) {
			create := &store.CreateSession{Session: model.Session{Node: node, Behavior: model.ReleaseKeys, TTL: (lease / 2).String()}}
			if w.write(create) == 0 {
				return none
			}
			take := &store.WriteKV{Op: store.KVOp{Verb: store.Lock, Key: key, Session: create.Session.ID.String()}}
			if w.write(take); !take.Done {
				return none
			}
			return create.Session.ID
		},
		renew: func(s *server.Server, state *store.Snapshot, id model.ID) bool {
			session := store.Sessions.Get(state, id)
			return session != nil && s.Sessions.Renew(session)
		},
		release: func(id model.ID) { w.write(&store.EndSessions{IDs: []model.ID{id}}) },
	}
}

// variableLock is a variable's, with no lock delay.
func (w *world) variableLock() *lock {
	key := model.VariableKey{Namespace: model.DefaultNamespace, Path: "lock"}
	return &lock{
		name: "the variable's lock",
		acquire: func() (none model.ID) {
			take := &store.PutVariable{Key: key, Acquire: &model.VariableLock{ID: model.NewID(), TTL: lease}}
			w.read(func(_ *server.Server, state *store.Snapshot) {
				for root := range store.RootKeys.All(state) {
					if root.State == model.KeyActive {
						take.KeyID = root.ID
					}
				}
			})
			if w.write(take) == 0 || take.Outcome.Conflict {
				return none
			}
			return take.Acquire.ID
		},
		renew: func(s *server.Server, state *store.Snapshot, id model.ID) bool {
			v := store.Variables.Get(state, key)
			return v.LockID() == id && s.Leases.Renew(v.Lock)
		},
		release: func(id model.ID) { w.write(&store.UnlockVariable{Key: key, Holder: id}) },
	}
}
