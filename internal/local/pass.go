package local

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
)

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
