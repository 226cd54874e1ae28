package model

import "strings"

// Consul's limits on the meta of a node or an instance.
const (
	maxMetaPairs = 64
	maxMetaKey   = 128
	maxMetaValue = 512
)

// ValidateCatalogMeta refuses meta that is over Consul's limits, or whose keys could not be used in a query.
func ValidateCatalogMeta(meta Labels) error {
	if len(meta) > maxMetaPairs {
		return Invalidf("metadata cannot contain more than %d key/value pairs", maxMetaPairs)
	}
	for key, value := range meta.All() {
		switch {
		case len(key) > maxMetaKey:
			return Invalidf("Couldn't load metadata pair ('%.40s...'): Key is too long (limit: %d characters)", key, maxMetaKey)
		case !isName(key, "-_"):
			return Invalidf("Couldn't load metadata pair ('%s', '%s'): Key contains invalid characters", key, value)
		case len(value) > maxMetaValue:
			return Invalidf("Couldn't load metadata pair ('%s'): Value is too long (limit: %d characters)", key, maxMetaValue)
		}
	}
	return nil
}

// Validate refuses a node that the API may not register.
func (n *CatalogNode) Validate() error {
	switch _, err := ParseID(n.ID); {
	case n.Name == "":
		return Invalidf("Must provide node")
	case n.ID != "" && err != nil:
		return Invalidf("Bad node ID %q: it must be a UUID", n.ID)
	}
	return ValidateCatalogMeta(n.Meta)
}

// Validate refuses an instance that the API may not register.
func (s *CatalogService) Validate() error {
	const maxPort, maxWeight = 65535, 65535
	switch {
	case s.Name == "":
		return Invalidf("Must provide service name")
	case s.Address == "0.0.0.0" || s.Address == "::" || s.Address == "[::]":
		return Invalidf("Invalid service address %s: others cannot reach it", s.Address)
	case s.Port < 0 || s.Port > maxPort:
		return Invalidf("Invalid service port %d", s.Port)
	case s.Weights != Weights{} && (s.Weights.Passing < 1 || s.Weights.Warning < 0 || max(s.Weights.Passing, s.Weights.Warning) > maxWeight):
		return Invalidf("Invalid Weights: Passing must be from 1 to %d, and Warning from 0 to %[1]d", maxWeight)
	}
	if err := ValidateCatalogMeta(s.Meta); err != nil {
		return Invalidf("Invalid Service Meta: %w", err)
	}
	return s.validateKind()
}

func (s *CatalogService) validateKind() error {
	switch s.Kind {
	case "", MeshGateway, TerminatingGateway, IngressGateway, APIGateway:
		return nil
	case ConnectProxy:
	default:
		return Invalidf("Invalid service kind %q", s.Kind)
	}
	switch destination := s.ConnectName(); {
	case s.Native:
		return Invalidf("A Proxy cannot also be Connect Native, only typical services")
	case destination == "":
		return Invalidf("Proxy.DestinationServiceName must be non-empty for Connect proxy services")
	case strings.Contains(destination, "*"):
		return Invalidf("Proxy.DestinationServiceName must not be a wildcard for Connect proxy services")
	case s.Port == 0 && s.SocketPath == "" && len(s.Ports) == 0:
		return Invalidf("Port or SocketPath must be set for a Connect proxy")
	}
	return nil
}

// Validate refuses a check that the API may not register.
func (c *CatalogCheck) Validate() error {
	switch {
	case c.ID == "":
		return Invalidf("Missing check name")
	case c.Status != "" && !c.Status.Valid():
		return Invalidf("Invalid check status %q: use passing, warning or critical", c.Status)
	}
	return nil
}
