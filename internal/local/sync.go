package local

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

const (
	// serversID is the instance that the leader registers for each server.
	serversID = "consul"
	// maxWrites is how many updates are in flight at once, for the log to batch.
	maxWrites = 16
	// maxFlush is how long a caller waits to see its change in the catalog.
	maxFlush     = 2 * time.Second
	writeTimeout = 30 * time.Second
	// strayLife is how long a row that somebody else put on the node is left there. Consul
	// sweeps once a minute, and programs that register such a row count on using it meanwhile.
	strayLife = time.Minute
)

// A syncer is how the rest of the state speaks to the goroutine of anti-entropy.
type syncer struct {
	wanted  chan struct{}
	next    chan struct{} // closed when the next pass to begin has ended
	stalled bool          // the last pass could not reach the servers
}

func newSyncer() syncer { return syncer{wanted: make(chan struct{}, 1), next: make(chan struct{})} }

func (y *syncer) wake() {
	select {
	case y.wanted <- struct{}{}:
	default:
	}
}

// Retry has what was refused tried again now, as after a change of token.
func (s *State) Retry() { s.syncer.wake() }

// Flush waits a little for the catalog to have the changes made so far, so that
// a caller can read its own write. They get there later if they do not now.
func (s *State) Flush(ctx context.Context) {
	s.mu.Lock()
	done, stalled := s.syncer.next, s.syncer.stalled
	s.mu.Unlock()
	if s.syncer.wake(); stalled {
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(maxFlush):
	}
}

type reading struct {
	held  *Held
	index uint64
	err   error
}

// synchronize makes a pass whenever the state or the catalog's copy of it changes.
func (s *State) synchronize() {
	m := &mirror{
		services: map[string]*model.CatalogService{}, checks: map[string]*model.CatalogCheck{},
		serviceTokens: map[string]model.Secret{}, checkTokens: map[string]model.Secret{}, barred: true,
	}
	readings := make(chan reading, 1)
	read := func(after uint64, pause time.Duration) {
		s.work.Go(func() {
			if retry.Sleep(s.ctx, pause) {
				held, index, err := s.config.Catalog.Read(s.ctx, s.config.AgentToken(), s.config.NodeName, after)
				readings <- reading{held, index, err}
			}
		})
	}
	read(0, 0)
	var again <-chan time.Time
	for readFailures, writeFailures := 0, 0; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-s.syncer.wanted:
		case <-again:
		case r := <-readings:
			switch {
			case r.err != nil:
				readFailures++
				read(0, backoff(readFailures))
				m.barred = m.barred && !errors.Is(r.err, model.ErrForbidden) // the registrations' own tokens may do
			case r.held.AsOf < m.wrote: // it would have that write made again
				m.wrote = 0
				read(0, 0)
				continue
			default:
				readFailures = 0
				read(r.index, 0)
				s.noteJobs(r.held)
				s.takeIn(m, r.held)
			}
		}
		if again = nil; s.pass(m) {
			writeFailures = 0
			if len(m.strays) > 0 {
				again = time.After(time.Until(slices.MinFunc(slices.Collect(maps.Values(m.strays)), time.Time.Compare)))
			}
		} else {
			writeFailures++
			again = time.After(backoff(writeFailures))
		}
	}
}

// backoff doubles with each failure, up to about ten seconds, with jitter.
func backoff(failures int) time.Duration {
	wait := 100 * time.Millisecond << min(failures, 7)
	return wait/2 + rand.N(wait/2)
}
