package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:tuple Endpoint Weights NamedPort

// Fold returns the form in which the names of catalog nodes and services are compared.
func Fold(name string) string { return strings.ToLower(name) }

// A CatalogNode is a machine in the catalog. It need not run an agent.
type CatalogNode struct {
	ID              string `msg:",omitempty"`
	Name            string
	Address         string
	TaggedAddresses Labels
	Meta            Labels
	Locality        *Locality `msg:",omitempty"`
	Stamp
}

// A Locality says where in a cloud something runs.
type Locality struct{ Region, Zone string }

// Same reports whether two nodes differ at most in their stamps.
func (n *CatalogNode) Same(o *CatalogNode) bool {
	return n.ID == o.ID && n.Name == o.Name && n.Address == o.Address && samePointee(n.Locality, o.Locality) &&
		slices.Equal(n.TaggedAddresses, o.TaggedAddresses) && slices.Equal(n.Meta, o.Meta)
}

// A Provider is the API through which a job's service is found.
type Provider string

// The providers.
const (
	ConsulProvider Provider = "consul"
	NomadProvider  Provider = "nomad"
)

// A JobOrigin is the allocation that a catalog row is derived from. Such a row
// cannot be changed through the API, and anti-entropy leaves it alone.
type JobOrigin struct {
	Provider  Provider
	Namespace string
	JobID     string
	AllocID   ID
	// Tagged spells the job's own tags where others may change them. Theirs last while this stays the same.
	Tagged string `msg:",omitempty"`
}

// Hidden reports whether Consul's HTTP API leaves out a row of this origin, which may be nil.
func (o *JobOrigin) Hidden() bool { return o != nil && o.Provider == NomadProvider }

// A ServiceKind tells proxies and gateways from other services, whose kind is "".
type ServiceKind string

// The kinds.
const (
	ConnectProxy       ServiceKind = "connect-proxy"
	MeshGateway        ServiceKind = "mesh-gateway"
	TerminatingGateway ServiceKind = "terminating-gateway"
	IngressGateway     ServiceKind = "ingress-gateway"
	APIGateway         ServiceKind = "api-gateway"
)

// A CatalogService is one instance of a service. Its ID is unique on its node.
type CatalogService struct {
	Node              string
	ID                string
	Name              string
	Kind              ServiceKind         `msg:",omitempty"`
	Tags              []string            `msg:",omitempty"`
	Address           string              `msg:",omitempty"` // the node's, if empty
	Port              int                 `msg:",omitempty"`
	Ports             []NamedPort         `msg:",omitempty"`
	SocketPath        string              `msg:",omitempty"`
	TaggedAddresses   map[string]Endpoint `msg:",omitempty"`
	Meta              Labels
	Weights           Weights
	EnableTagOverride bool       `msg:",omitempty"`
	Native            bool       `msg:",omitempty"` // it speaks Connect itself
	Proxy             *Proxy     `msg:",omitempty"`
	Locality          *Locality  `msg:",omitempty"`
	Job               *JobOrigin `msg:",omitempty"`
	Stamp
}

// An Endpoint is an address and a port.
type Endpoint struct {
	Address string
	Port    int
}

// A NamedPort is one of the ports of an instance that has several.
type NamedPort struct {
	Name    string
	Port    int
	Default bool
}

// Weights are an instance's shares of traffic by its health. They default to 1 and 1.
type Weights struct{ Passing, Warning int }

// A Proxy is what the catalog knows of a proxy or gateway.
type Proxy struct {
	Destination string // the service that a sidecar stands for
	// Definition is the JSON of the whole setting, which only the proxy itself acts on.
	Definition string
}

// ConnectName is the service that this instance takes Connect traffic for, or "".
func (s *CatalogService) ConnectName() string {
	switch {
	case s.Kind == ConnectProxy && s.Proxy != nil:
		return s.Proxy.Destination
	case s.Native:
		return s.Name
	}
	return ""
}

// HasTags reports whether the instance has every one of the tags, in any letter case.
func (s *CatalogService) HasTags(tags ...string) bool {
	for _, want := range tags {
		if !slices.ContainsFunc(s.Tags, func(tag string) bool { return strings.EqualFold(tag, want) }) {
			return false
		}
	}
	return true
}

// Same reports whether two instances differ at most in their stamps.
func (s *CatalogService) Same(o *CatalogService) bool {
	return s.Node == o.Node && s.ID == o.ID && s.Name == o.Name && s.Kind == o.Kind && slices.Equal(s.Tags, o.Tags) &&
		s.Address == o.Address && s.Port == o.Port && slices.Equal(s.Ports, o.Ports) && s.SocketPath == o.SocketPath &&
		maps.Equal(s.TaggedAddresses, o.TaggedAddresses) && slices.Equal(s.Meta, o.Meta) && s.Weights == o.Weights &&
		s.EnableTagOverride == o.EnableTagOverride && s.Native == o.Native &&
		samePointee(s.Proxy, o.Proxy) && samePointee(s.Locality, o.Locality) && samePointee(s.Job, o.Job)
}

// A CheckStatus is the verdict of a health check.
type CheckStatus string

// The verdicts, from best to worst.
const (
	Passing  CheckStatus = "passing"
	Warning  CheckStatus = "warning"
	Critical CheckStatus = "critical"
)

// Valid reports whether s is one of the verdicts.
func (s CheckStatus) Valid() bool { return s == Passing || s == Warning || s == Critical }

// Worse returns the worse of two verdicts.
func (s CheckStatus) Worse(other CheckStatus) CheckStatus {
	if s == Critical || other == Passing {
		return s
	}
	return other
}

// The IDs of checks that muster itself keeps.
const (
	SerfHealth               = "serfHealth"
	NodeMaintenance          = "_node_maintenance"
	ServiceMaintenancePrefix = "_service_maintenance:"
)

// A CatalogCheck is the last verdict on a node, or on one of its instances. Its ID is unique on the node.
type CatalogCheck struct {
	Node      string
	ID        string
	Name      string
	Status    CheckStatus
	Notes     string `msg:",omitempty"`
	Output    string `msg:",omitempty"`
	ServiceID string `msg:",omitempty"` // empty for a check of the whole node
	Type      string `msg:",omitempty"`
	Interval  string `msg:",omitempty"`
	Timeout   string `msg:",omitempty"`
	// Definition is the JSON that tells an external monitor how to probe.
	Definition string `msg:",omitempty"`

	// The store copies these from the instance.
	ServiceName string     `msg:",omitempty"`
	ServiceTags []string   `msg:",omitempty"`
	Job         *JobOrigin `msg:",omitempty"`
	Stamp
}

// Same reports whether two checks differ at most in their stamps.
func (c *CatalogCheck) Same(o *CatalogCheck) bool {
	return c.Node == o.Node && c.ID == o.ID && c.Name == o.Name && c.Status == o.Status && c.Notes == o.Notes &&
		c.Output == o.Output && c.ServiceID == o.ServiceID && c.Type == o.Type && c.Interval == o.Interval &&
		c.Timeout == o.Timeout && c.Definition == o.Definition && c.ServiceName == o.ServiceName &&
		slices.Equal(c.ServiceTags, o.ServiceTags) && samePointee(c.Job, o.Job)
}

// An OnNode is the key of an instance or a check.
type OnNode struct{ Node, ID string }

// On returns the key of an ID on a node.
func On(node, id string) OnNode { return OnNode{Fold(node), id} }

// Compare orders keys by node and then by ID.
func (k OnNode) Compare(o OnNode) int {
	if k.Node != o.Node {
		return cmp.Compare(k.Node, o.Node)
	}
	return cmp.Compare(k.ID, o.ID)
}

// A CatalogScope is a way of selecting catalog rows by a name.
type CatalogScope uint8

// The scopes.
const (
	ByNode         CatalogScope = iota // a node, with what Consul's API shows on it
	ByService                          // the instances of a service that Consul's API shows, with their nodes
	ByNomadService                     // those of the nomad provider, in every namespace
	ByConnect                          // the instances that take Connect traffic for a service
	ByStatus                           // the checks that have a verdict
)

// A CatalogTopic is something that a query can wait on.
type CatalogTopic struct {
	Scope  CatalogScope
	Name   string // folded
	Health bool   // with the checks
}

// Compare orders topics.
func (t CatalogTopic) Compare(o CatalogTopic) int {
	switch {
	case t.Scope != o.Scope:
		return cmp.Compare(t.Scope, o.Scope)
	case t.Name != o.Name:
		return cmp.Compare(t.Name, o.Name)
	case t.Health == o.Health:
		return 0
	case t.Health:
		return 1
	}
	return -1
}

// A CatalogMark records in its stamp when a topic last changed.
type CatalogMark struct {
	Topic CatalogTopic
	Empty bool `msg:",omitempty"` // the topic has no rows left
	Stamp
}

func samePointee[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
