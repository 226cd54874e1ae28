package local

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// A Catalog is the servers' side of anti-entropy.
type Catalog interface {
	// Read returns what the catalog holds of a node once its index is past after, or after a long wait.
	Read(ctx context.Context, token model.Secret, node string, after uint64) (_ *Held, index uint64, _ error)
	// Write makes an update whole or not at all, and returns its index in the log.
	Write(ctx context.Context, token model.Secret, update *Update) (index uint64, _ error)
}

// Held is a node as the catalog has it.
type Held struct {
	Node     *model.CatalogNode // nil if there is none
	Services []*model.CatalogService
	Checks   []*model.CatalogCheck
	Whole    bool   // the token hid nothing
	Created  uint64 // the node's CreateIndex, which no token hides
	AsOf     uint64 // the index of the state that was read
}

// An Update is a change to what is on a node. It never creates the node: only the
// leader does, so that an agent which has left cannot come back without its serfHealth.
type Update struct {
	Node         string
	Description  *Description           `json:",omitempty"` // it comes alone
	Services     []model.CatalogService `json:",omitempty"`
	Checks       []model.CatalogCheck   `json:",omitempty"`
	DropServices []string               `json:",omitempty"`
	DropChecks   []string               `json:",omitempty"`
}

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

// A mirror is what the catalog is believed to hold: the last read, and the writes since.
type mirror struct {
	node     *model.CatalogNode
	services map[string]*model.CatalogService
	checks   map[string]*model.CatalogCheck
	// Removing a row takes the token that it was registered with.
	serviceTokens, checkTokens map[string]model.Secret

	// strays has the time at which each row of somebody else's goes. It is nil until the first sweep, which
	// spares none, since what an earlier run has left cannot be told from those.
	strays map[stray]time.Time

	wrote   uint64 // the index of the last write
	created uint64 // of the node that the rows are on
	barred  bool   // the catalog has no such node yet, or another agent has the name
	trouble string // what was last logged
}

type stray struct{ service, check string }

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
				s.reflect(m, r.held)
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

// backoff doubles from a tenth of a second to a quarter of a minute, with jitter.
func backoff(failures int) time.Duration {
	wait := 100 * time.Millisecond << min(failures, 7)
	return wait/2 + rand.N(wait/2)
}

// reflect replaces the mirror's rows with those that are this agent's to keep.
func (s *State) reflect(m *mirror, held *Held) {
	if m.created != held.Created { // the node was removed, as after a long silence, with all that was on it
		m.created = held.Created
		clear(m.services)
		clear(m.checks)
	}
	if m.barred = false; !held.Whole {
		return // so only this agent's own changes are sent, and nobody else's are undone
	}
	if m.barred = held.Node == nil; !m.barred && held.Node.ID != "" && s.config.NodeID != "" && held.Node.ID != s.config.NodeID {
		m.barred = true
		s.complain(m, errors.New("another agent has this node's name, with the ID "+held.Node.ID))
	}
	m.node = held.Node
	clear(m.services)
	clear(m.checks)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range held.Services {
		if row.Job != nil || row.ID == serversID {
			continue
		}
		row.Node, m.services[row.ID] = s.config.NodeName, row
		if own := s.services[row.ID]; own != nil && own.Row.EnableTagOverride && !own.unsent && !slices.Equal(own.Row.Tags, row.Tags) {
			own.Row.Tags = row.Tags
			s.announce()
		}
	}
	for _, row := range held.Checks {
		if row.Job == nil && row.ID != model.SerfHealth {
			row.Node, m.checks[row.ID] = s.config.NodeName, row
		}
	}
}

// A write is an update with the tokens to try it with.
type write struct {
	Update
	tokens  []model.Secret
	service *service
}

// pass writes what differs, and reports whether nothing is left. Removals come last,
// so that an instance whose check is replaced does not pass for lack of one meanwhile.
func (s *State) pass(m *mirror) bool {
	s.mu.Lock()
	done := s.syncer.next
	s.syncer.next = make(chan struct{})
	var puts, drops []*write
	if m.barred {
		clear(m.strays)
	} else {
		puts, drops = append(s.redescribe(m), s.missing(m)...), s.surplus(m)
	}
	s.mu.Unlock()
	defer close(done)

	err := cmp.Or(s.send(m, puts), s.send(m, drops))
	if len(puts)+len(drops) > 0 && s.ctx.Err() == nil {
		s.complain(m, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.syncer.stalled = errors.Is(err, model.ErrUnavailable)
	return err == nil
}

// complain logs a trouble once, however long it lasts.
func (s *State) complain(m *mirror, err error) {
	if err == nil {
		m.trouble = ""
	} else if m.trouble != err.Error() {
		m.trouble = err.Error()
		s.config.Logger.Warn("the catalog lacks some of this agent's services or checks", "error", err)
	}
}

// missing returns a write for each row that the catalog lacks. An instance goes with its checks.
func (s *State) missing(m *mirror) (writes []*write) {
	byService := map[string]*write{}
	for id, own := range s.services {
		m.serviceTokens[id] = s.tokenOf(own.Token, own.fromFile)
		if held := m.services[id]; held != nil && held.Same(&own.Row) {
			own.unsent = false
			continue
		}
		byService[id] = &write{Update{Services: []model.CatalogService{own.Row}}, []model.Secret{m.serviceTokens[id]}, own}
		writes = append(writes, byService[id])
	}
	for id, own := range s.checks {
		m.checkTokens[id] = s.tokenOf(own.Token, own.fromFile)
		row := s.row(own, own.published)
		if with := byService[own.ServiceID]; with != nil {
			with.Checks = append(with.Checks, row)
		} else if held := m.checks[id]; held == nil || !held.Same(&row) {
			writes = append(writes, &write{Update: Update{Checks: []model.CatalogCheck{row}}, tokens: []model.Secret{m.checkTokens[id]}})
		}
	}
	return writes
}

// surplus returns a write for each row that only the catalog has.
func (s *State) surplus(m *mirror) (writes []*write) {
	tokens := func(own model.Secret) []model.Secret {
		return slices.Compact([]model.Secret{own, s.config.AgentToken()})
	}
	now, seen := time.Now(), map[stray]time.Time{}
	spare := func(row stray, wasOwn bool) bool {
		if wasOwn || m.strays == nil {
			return false
		}
		seen[row] = cmp.Or(m.strays[row], now.Add(strayLife))
		return now.Before(seen[row])
	}
	for id := range m.services {
		if _, wasOwn := m.serviceTokens[id]; s.services[id] == nil && !spare(stray{service: id}, wasOwn) {
			writes = append(writes, &write{Update: Update{DropServices: []string{id}}, tokens: tokens(m.serviceTokens[id])})
		}
	}
	for id, held := range m.checks {
		goesAnyway := m.services[held.ServiceID] != nil && s.services[held.ServiceID] == nil
		if _, wasOwn := m.checkTokens[id]; s.checks[id] == nil && !goesAnyway && !spare(stray{check: id}, wasOwn) {
			writes = append(writes, &write{Update: Update{DropChecks: []string{id}}, tokens: tokens(m.checkTokens[id])})
		}
	}
	m.strays = seen
	forget(m.serviceTokens, s.services, m.services)
	forget(m.checkTokens, s.checks, m.checks)
	return writes
}

func forget[A, B any](tokens map[string]model.Secret, own map[string]*A, held map[string]*B) {
	for id := range tokens {
		if own[id] == nil && held[id] == nil {
			delete(tokens, id)
		}
	}
}

func (s *State) tokenOf(token string, fromFile bool) model.Secret {
	if token == "" && fromFile {
		return s.config.FileToken()
	}
	return model.Secret(token)
}

// send makes each write whatever becomes of the others, unless the servers are out of reach.
func (s *State) send(m *mirror, writes []*write) error {
	var (
		mu      sync.Mutex
		refusal error
	)
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(maxWrites)
	for _, w := range writes {
		group.Go(func() error {
			index, err := s.write(ctx, w)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				m.absorb(&w.Update, index)
			case errors.Is(err, model.ErrForbidden):
				refusal = err
			case errors.Is(err, model.ErrUnavailable):
				m.doubt(&w.Update)
				return err
			default:
				m.doubt(&w.Update)
				refusal = err
			}
			return nil
		})
	}
	unreachable := group.Wait()
	return cmp.Or(unreachable, refusal)
}

func (s *State) write(ctx context.Context, w *write) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	w.Node = s.config.NodeName
	for _, token := range w.tokens {
		if index, err = s.config.Catalog.Write(ctx, token, &w.Update); !errors.Is(err, model.ErrForbidden) {
			break
		}
	}
	if err == nil && w.service != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.service.unsent = false
	}
	return index, err
}

func (m *mirror) absorb(u *Update, index uint64) {
	m.wrote = max(m.wrote, index)
	if u.Description != nil && m.node != nil {
		m.node.Meta, m.node.TaggedAddresses = u.Description.Meta, u.Description.TaggedAddresses
	}
	for _, row := range u.Services {
		m.services[row.ID] = &row
	}
	for _, row := range u.Checks {
		m.checks[row.ID] = &row
	}
	for _, id := range u.DropChecks {
		delete(m.checks, id)
	}
	for _, id := range u.DropServices {
		delete(m.services, id)
		for checkID, check := range m.checks {
			if check.ServiceID == id {
				delete(m.checks, checkID)
			}
		}
	}
}

// doubt marks the rows of a write that may have been made, so that they
// are written again or removed, whatever becomes of them here.
func (m *mirror) doubt(u *Update) {
	for _, id := range u.DropServices {
		m.services[id] = new(model.CatalogService)
	}
	for _, row := range u.Services {
		m.services[row.ID] = new(model.CatalogService)
	}
	for _, id := range u.DropChecks {
		m.checks[id] = new(model.CatalogCheck)
	}
	for _, row := range u.Checks {
		m.checks[row.ID] = new(model.CatalogCheck)
	}
}
