package variables_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// acquire returns the lock, which lasts 10 seconds and has a delay of 5, or nil if another has it.
func (r *region) acquire() *model.VariableLock {
	lock := &model.VariableLock{ID: model.NewID(), TTL: 10 * time.Second, LockDelay: 5 * time.Second}
	if r.put(store.PutVariable{Key: at("lock"), Acquire: lock, KeepItems: true}, "first").Conflict {
		return nil
	}
	return lock
}

func TestLockLapsesAndIsFreeAfterItsDelay(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		lock := r.acquire()
		for range 5 {
			if pass(9 * time.Second); !r.leases.Renew(lock) || r.acquire() != nil {
				t.Fatal("a lock that was renewed in time was lost")
			}
		}
		if !r.put(store.PutVariable{Key: at("lock")}, "intruder").Conflict || r.put(store.PutVariable{Key: at("lock"), Holder: lock.ID}, "holder").Conflict {
			t.Fatal("the lock does not decide who writes")
		}
		if pass(10 * time.Second); r.leases.Renew(lock) {
			t.Fatal("a lock that had lapsed was renewed")
		}
		if pass(5*time.Second - 1); r.acquire() != nil {
			t.Fatal("the lock was taken during its delay")
		}
		if pass(1); !r.put(store.PutVariable{Key: at("lock"), Holder: lock.ID}, "late").Conflict {
			t.Fatal("the holder wrote after its lock had gone")
		}
		if r.acquire() == nil {
			t.Fatal("the lock is not free after its delay")
		}
		r.expect("lock", "holder")
	})
}

func TestLockSurvivesAnElectionAndStillLapses(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		lock := r.acquire()
		r.depose()
		pass(time.Minute)
		r.elect()
		if pass(9 * time.Second); !r.leases.Renew(lock) {
			t.Fatal("the election cut the lease short")
		}
		r.elect()
		if pass(15 * time.Second); r.acquire() == nil {
			t.Fatal("the new leader never released the lock")
		}
	})
}
