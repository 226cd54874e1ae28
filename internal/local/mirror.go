package local

import (
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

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

// takeIn replaces the mirror's rows with those that are this agent's to keep.
func (s *State) takeIn(m *mirror, held *Held) {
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
