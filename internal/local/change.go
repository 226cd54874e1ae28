package local

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// A change is made whole, on disk and then in memory, or not at all.
type change struct {
	dropServices, dropChecks []string
	services                 []*service
	checks                   []*check
}

func (c *change) service(id string) *service {
	for _, planned := range slices.Backward(c.services) {
		if planned.Row.ID == id {
			return planned
		}
	}
	return nil
}

func (c *change) check(id string) *check {
	for _, planned := range slices.Backward(c.checks) {
		if planned.ID == id {
			return planned
		}
	}
	return nil
}

func (s *State) change(caller Caller, plan func(*change) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return model.Unavailablef("the agent is stopping")
	}
	c := new(change)
	if err := plan(c); err != nil {
		return err
	}
	if err := s.authorize(caller, c); err != nil {
		return err
	}
	return s.commit(c)
}

// authorize asks about what the change replaces as well as what it adds.
func (s *State) authorize(caller Caller, c *change) error {
	var names []string
	for _, id := range c.dropServices {
		names = append(names, s.nameOf(id))
	}
	for _, planned := range c.services {
		row := &planned.Row
		names = append(names, row.Name, cmp.Or(row.ConnectName(), row.Name), cmp.Or(s.nameOf(row.ID), row.Name))
	}
	touched := slices.Clone(c.dropChecks)
	for _, planned := range c.checks {
		if touched = append(touched, planned.ID); c.service(planned.ServiceID) == nil {
			names = append(names, s.nameOf(planned.ServiceID))
		}
	}
	for _, id := range touched {
		if old := s.checks[id]; old != nil {
			names = append(names, s.nameOf(old.ServiceID))
		}
	}
	for _, name := range names {
		if err := caller.MayWrite(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *State) commit(c *change) error {
	for _, id := range c.dropServices {
		if sidecar := s.services[registration.SidecarID(id)]; sidecar != nil && sidecar.Sidecar {
			c.dropServices = append(c.dropServices, sidecar.Row.ID)
		}
	}
	for _, id := range c.dropServices {
		for checkID := range s.bound[id] {
			c.dropChecks = append(c.dropChecks, checkID)
		}
	}
	if err := s.disk.write(c); err != nil {
		return fmt.Errorf("keeping the registration in %s: %w", s.disk.path, err)
	}
	s.install(c)
	return nil
}

func (s *State) install(c *change) {
	for _, id := range c.dropChecks {
		s.unbind(s.checks[id])
	}
	for _, id := range c.dropServices {
		delete(s.services, id)
	}
	for _, planned := range c.services {
		// A reload is no reason to take back tags that were set in the catalog.
		if old := s.services[planned.Row.ID]; old != nil && planned.fromFile && planned.Row.EnableTagOverride {
			planned.Row.Tags, planned.unsent = old.Row.Tags, old.unsent
		}
		s.services[planned.Row.ID] = planned
	}
	for _, planned := range c.checks {
		old := s.checks[planned.ID]
		if old != nil && !planned.reset && old.fromFile == planned.fromFile && reflect.DeepEqual(old.Check, planned.Check) {
			continue
		}
		if old != nil && !planned.reset && old.Type() == planned.Type() {
			planned.verdict, planned.expires, planned.criticalSince = old.latest(), old.expires, old.criticalSince
		}
		s.unbind(old)
		s.bind(planned)
	}
	s.announce()
	s.followLocalAliases()
	s.syncer.wake()
}

func (s *State) bind(c *check) {
	if s.bound[c.ServiceID] == nil {
		s.bound[c.ServiceID] = map[string]*check{}
	}
	s.checks[c.ID], s.bound[c.ServiceID][c.ID] = c, c
	s.start(c)
}

func (s *State) unbind(c *check) {
	if c == nil {
		return
	}
	s.halt(c)
	delete(s.checks, c.ID)
	if delete(s.bound[c.ServiceID], c.ID); len(s.bound[c.ServiceID]) == 0 {
		delete(s.bound, c.ServiceID)
	}
}
