package scheduler

import (
	"sync"

	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
)

// A Desk is where a server's scheduler runs, and where others can copy its ledger
// rather than read every allocation for one of their own. The zero value is ready.
type Desk struct {
	mu      sync.Mutex // held by Run except while it waits
	running *Scheduler
}

// A Survey is a state, and a ledger of it that serves one rehearsal.
type Survey struct {
	State  *store.Snapshot
	ledger *place.Ledger
}

// Survey returns one of the latest state.
func (d *Desk) Survey(state *store.Store) Survey {
	d.mu.Lock()
	if s := d.running; s != nil {
		defer d.mu.Unlock()
		return s.survey()
	}
	d.mu.Unlock()
	latest := state.Snapshot()
	return Survey{latest, ledgerOf(latest)}
}

func (s *Scheduler) survey() Survey {
	s.catchUp()
	ledger := s.ledger.Clone()
	for _, claim := range s.reserved {
		ledger.Release(claim)
	}
	return Survey{s.feed.Snapshot(), ledger}
}
