package simulation

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/store"
)

// These tests are the shortest stories of faults that muster has had.

func TestLocksLastTheirLeaseWhateverTheWallClock(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		simulate(t, 1, [3]int{1, 1, 1}, func(w *world) {
			w.await("a root key", func() bool { return store.RootKeys.Len(w.checker.newestState()) > 0 })
			for _, l := range []*lock{w.sessionLock(), w.variableLock()} {
				holder := l.acquire()
				time.Sleep(lease / 4)
				w.jump(jump)
				var renewed bool
				w.read(func(s *server.Server, state *store.Snapshot) { renewed = l.renew(s, state, holder) })
				if time.Sleep(lease - time.Second); !renewed || !l.acquire().IsZero() {
					w.t.Errorf("%s is lost in a jump of %v", l.name, jump)
				}
				if time.Sleep(2 * time.Second); l.acquire().IsZero() {
					w.t.Errorf("%s outlasts its lease after a jump of %v", l.name, jump)
				}
			}
		})
	}
}

// A leader that has been replaced and does not know it yet has never heard of its successor's allocations.
func TestDeposedLeaderStopsNoTask(t *testing.T) {
	simulate(t, 1, [3]int{10, 1, 1}, func(w *world) {
		deposed, others, node := w.servers[0], w.servers[1:], w.addNode(1000)
		w.elect(deposed)
		node.start()
		time.Sleep(time.Second)
		w.depose(deposed)
		w.await("a successor to take a job", func() bool {
			s := w.leader()
			if s == nil || s == deposed.running.Load() {
				return false
			}
			_, err := s.Write(w.ctx, w.register(job{name: "web", kind: "service", count: 1, memory: 100}))
			return err == nil
		})
		w.await("its task", func() bool { return len(node.running()) == 1 })
		for _, m := range others {
			w.crash(m)
		}
		if time.Sleep(5 * time.Second); len(node.running()) != 1 {
			w.t.Error("the task has been stopped")
		}
	})
}
