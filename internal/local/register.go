package local

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// A Caller asks for a change.
type Caller struct {
	// Token is kept with what is registered, and presented for it to the servers.
	Token model.Secret
	// MayWrite refuses a change to the service of that name, or to the node if it is "".
	MayWrite func(service string) error

	file bool
}

// trusted is the agent itself.
var trusted = Caller{MayWrite: func(string) error { return nil }}

// AddService registers an instance with its checks and sidecar, in place of any with its ID.
// With replace, the checks that the definition does not name are removed.
func (s *State) AddService(caller Caller, definition *registration.Service, replace bool) error {
	return s.change(caller, func(c *change) error { return s.planService(c, caller, definition, replace) })
}

// RemoveService deregisters an instance with its checks and sidecar.
func (s *State) RemoveService(caller Caller, id string) error {
	return s.change(caller, func(c *change) error {
		c.dropServices = []string{id}
		return s.requireService(id)
	})
}

// AddCheck registers a check, in place of any with its ID.
func (s *State) AddCheck(caller Caller, definition *registration.Check) error {
	return s.change(caller, func(c *change) error {
		compiled, err := definition.Compile()
		if err != nil {
			return err
		}
		if err := s.planCheck(c, caller, compiled); err != nil {
			return err
		}
		c.checks[0].reset = definition.Status != ""
		return nil
	})
}

// RemoveCheck deregisters a check.
func (s *State) RemoveCheck(caller Caller, id string) error {
	return s.change(caller, func(c *change) error {
		c.dropChecks = []string{id}
		return s.requireCheck(id)
	})
}

// SetMaintenance adds or removes the critical check that takes an instance out
// of service, or the whole node if serviceID is empty.
func (s *State) SetMaintenance(caller Caller, serviceID string, enable bool, reason string) error {
	id, name, noun := model.NodeMaintenance, "Node Maintenance Mode", "node"
	if serviceID != "" {
		id, name, noun = model.ServiceMaintenancePrefix+serviceID, "Service Maintenance Mode", "service"
	}
	return s.change(caller, func(c *change) error {
		if serviceID != "" && s.services[serviceID] == nil {
			return s.requireService(serviceID)
		}
		if err := caller.MayWrite(s.nameOf(serviceID)); err != nil || !enable {
			c.dropChecks = []string{id}
			return err
		}
		reason = cmp.Or(reason, fmt.Sprintf("Maintenance mode is enabled for this %s, but no reason was provided. This is a default message.", noun))
		return s.planCheck(c, caller, registration.Check{ID: id, Name: name, Notes: reason, ServiceID: serviceID})
	})
}

// Reload replaces what the files defined. Checks that are as they were go on undisturbed.
func (s *State) Reload(files Definitions) error {
	err := s.change(trusted, func(c *change) error { return s.planFiles(c, files) })
	if err == nil {
		s.discardOutput.Store(files.DiscardOutput)
		s.describe(files.Node)
	}
	return err
}

func (s *State) requireService(id string) error {
	if s.services[id] == nil {
		return model.NotFoundf("Unknown service ID %q. Ensure that the service ID is passed, not the service name.", id)
	}
	return nil
}

func (s *State) requireCheck(id string) error {
	if s.checks[id] == nil {
		return model.NotFoundf("Unknown check ID %q. Ensure that the check ID is passed, not the check name.", id)
	}
	return nil
}

// nameOf returns the name of an instance's service, or "".
func (s *State) nameOf(serviceID string) string {
	if found := s.services[serviceID]; found != nil {
		return found.Row.Name
	}
	return ""
}

func (s *State) planFiles(c *change, files Definitions) error {
	file := Caller{file: true}
	for _, definition := range files.Services {
		if err := s.planService(c, file, definition, false); err != nil {
			return fmt.Errorf("service %q: %w", cmp.Or(definition.ID, definition.Name), err)
		}
	}
	for id, old := range s.services {
		if old.fromFile && c.service(id) == nil {
			c.dropServices = append(c.dropServices, id)
		}
	}
	for _, definition := range files.Checks {
		compiled, err := definition.Compile()
		if err == nil {
			err = s.planCheck(c, file, compiled)
		}
		if err != nil {
			return fmt.Errorf("check %q: %w", compiled.ID, err)
		}
	}
	for id, old := range s.checks {
		if old.fromFile && c.check(id) == nil {
			c.dropChecks = append(c.dropChecks, id)
		}
	}
	return nil
}

func (s *State) planService(c *change, caller Caller, definition *registration.Service, replace bool) error {
	row, checks, err := definition.Compile()
	if err != nil {
		return err
	}
	if row.ID == serversID {
		return model.Invalidf("the service ID %q is reserved for the servers", row.ID)
	}
	row.Node = s.config.NodeName
	c.services = append(c.services, &service{Row: row, Token: cmp.Or(definition.Token, string(caller.Token)), fromFile: caller.file, unsent: true})
	for _, check := range checks {
		if err := s.planCheck(c, caller, check); err != nil {
			return err
		}
	}
	for id, old := range s.bound[row.ID] {
		if replace && c.check(id) == nil && old.Type() != registration.Maintenance {
			c.dropChecks = append(c.dropChecks, id)
		}
	}

	sidecarID := registration.SidecarID(row.ID)
	if definition.Connect.SidecarService == nil {
		if old := s.services[sidecarID]; old != nil && old.Sidecar {
			c.dropServices = append(c.dropServices, sidecarID)
		}
		return nil
	}
	sidecar := definition.Sidecar(s.sidecarPort(c, sidecarID))
	if sidecar.Port == 0 {
		return model.Conflictf("no port is left for the sidecar of %q: set its port, or widen ports.sidecar_min_port to sidecar_max_port", row.ID)
	}
	if err := s.planService(c, caller, sidecar, replace); err != nil {
		return fmt.Errorf("Invalid SidecarService: %w", err) //nolint:staticcheck // Consul's words
	}
	c.service(sidecarID).Sidecar = true
	return nil
}

// sidecarPort returns the port that a sidecar has, or else the first that no instance has, or else 0.
func (s *State) sidecarPort(c *change, id string) int {
	if old := s.services[id]; old != nil {
		return old.Row.Port
	}
	taken := map[int]bool{}
	for _, other := range s.services {
		taken[other.Row.Port] = true
	}
	for _, other := range c.services {
		taken[other.Row.Port] = true
	}
	for port := s.config.SidecarPorts[0]; port <= s.config.SidecarPorts[1]; port++ {
		if !taken[port] {
			return port
		}
	}
	return 0
}

func (s *State) planCheck(c *change, caller Caller, definition registration.Check) error {
	if id := definition.ServiceID; id != "" && c.service(id) == nil && (s.services[id] == nil || slices.Contains(c.dropServices, id)) {
		return model.NotFoundf("ServiceID %q does not exist", id)
	}
	definition.Token = cmp.Or(definition.Token, string(caller.Token))
	planned := &check{Check: definition, fromFile: caller.file}
	c.checks = append(c.checks, planned)
	return s.permitScript(planned)
}
