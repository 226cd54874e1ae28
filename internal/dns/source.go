package dns

import (
	"context"
	"net/netip"

	"github.com/muster/muster/internal/model"
)

// A Kind is a kind of thing to look up.
type Kind string

// The kinds.
const (
	Service Kind = "service" // the instances of a service
	Connect Kind = "connect" // the instances that take Connect traffic for a service
	Node    Kind = "node"    // a node, by name or ID
	Query   Kind = "query"   // the instances that a prepared query chooses, which only the servers' route can say
	Address Kind = "address" // the node, or else the service, that has an IP address
)

// A Lookup is what a name asks of the catalog. Its text is in lower case.
type Lookup struct {
	Kind       Kind
	Name       string
	Namespace  string // empty for the names that all share
	Datacenter string // empty for the agent's own
}

// A Host is a node, or an instance of a service whose checks are not critical.
type Host struct {
	Node        string
	NodeAddress Target
	NodeMeta    model.Labels `json:",omitempty"`

	// OtherIP is a tagged address in the other family, for a host that has both.
	OtherIP netip.Addr `json:",omitzero"`

	Service string   `json:",omitempty"`
	Address Target   `json:",omitzero"` // if the service has one of its own
	Port    uint16   `json:",omitzero"`
	Tags    []string `json:",omitempty"`
	Weight  uint16   `json:",omitzero"`
	Warning bool     `json:",omitzero"`

	Chosen *Choice `json:",omitzero"`
}

// A Choice is what the prepared query that found a host says of it.
type Choice struct {
	Datacenter, Service string
	TTL                 string // empty for the service's own
	Near                bool   // it goes before the others
}

// target is where the host is reached.
func (h *Host) target() *Target {
	if h.Address != (Target{}) {
		return &h.Address
	}
	return &h.NodeAddress
}

// A Target is an IP address, or else a host name.
type Target struct {
	IP   netip.Addr `json:",omitzero"`
	Name string     `json:",omitempty"`
}

// A Source returns the hosts that the agent's token may see. Callers share the result, and must not change it.
// One that has them at hand ignores the context, so a context that has ended asks only for those.
type Source func(context.Context, Lookup) ([]Host, error)
